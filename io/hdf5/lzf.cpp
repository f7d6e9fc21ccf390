#include "io/hdf5/lzf.hpp"

#include <algorithm>

#include <hdf5.h>

namespace krylith::io {
namespace {

// Returns 0 for failure. HDF5 takes on trust that a chunk comes back whole; the third setting is its size.
std::size_t decode_chunk(unsigned flags, std::size_t setting_count, const unsigned* settings,
                         std::size_t bytes, std::size_t* capacity, void** buffer) {
    if ((flags & H5Z_FLAG_REVERSE) == 0 || setting_count < 3) return 0;
    const std::span block(static_cast<const unsigned char*>(*buffer), bytes);
    const std::size_t length = decode_lzf(block, nullptr).value_or(0);
    if (length == 0 || length < settings[2]) return 0;
    void* const decoded = H5allocate_memory(length, false);
    if (decoded == nullptr) return 0;
    decode_lzf(block, static_cast<unsigned char*>(decoded));
    H5free_memory(*buffer);
    *buffer = decoded;
    return *capacity = length;
}

}  // namespace

// A token's top three bits are 0 before literal bytes, or else the length of a copy from earlier output.
std::optional<std::size_t> decode_lzf(std::span<const unsigned char> block, unsigned char* out) {
    std::size_t done = 0;
    for (std::size_t at = 0; at < block.size();) {
        const std::size_t high = block[at] / 32, low = block[at] % 32;
        ++at;
        const std::size_t operands = high == 0 ? low + 1 : high == 7 ? 2 : 1;
        if (operands > block.size() - at) return std::nullopt;
        const auto operand = block.subspan(at, operands);
        at += operands;
        if (high == 0) {
            if (out != nullptr) std::ranges::copy(operand, out + done);
            done += operands;
            continue;
        }
        const std::size_t length = high + 2 + (high == 7 ? operand.front() : 0);
        const std::size_t distance = low * 256 + operand.back() + 1;
        if (distance > done) return std::nullopt;
        if (out != nullptr)  // Byte by byte, since a copy may overlap itself.
            for (std::size_t k = done; k < done + length; ++k) out[k] = out[k - distance];
        done += length;
    }
    return done;
}

void offer_lzf_filter() {
    const H5Z_class2_t filter{H5Z_CLASS_T_VERS, lzf_filter, 0, 1, "lzf", nullptr, nullptr, decode_chunk};
    if (H5Zfilter_avail(lzf_filter) <= 0) H5Zregister(&filter);
}

}  // namespace krylith::io
