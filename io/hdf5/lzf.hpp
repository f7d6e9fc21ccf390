#pragma once

#include <optional>
#include <span>

// LZF, the compression that comes with h5py but not with the HDF5 library.
namespace krylith::io {

constexpr int lzf_filter = 32000;
constexpr int lzf_best_ratio = 88;  // 264 bytes from 3

// The length that a block decodes to, or nothing if it is damaged. `out` is null or has that length.
std::optional<std::size_t> decode_lzf(std::span<const unsigned char> block, unsigned char* out);

// Gives HDF5 a filter that only decodes, unless it has one for LZF.
void offer_lzf_filter();

}  // namespace krylith::io
