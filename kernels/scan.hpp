#pragma once

#include <span>

#include "kernels/array.hpp"
#include "kernels/types.hpp"

namespace krylith {

// Turns counts, with one spare place after them, into offsets, and returns their total.
// Throws if the total does not fit an Index.
Index counts_to_offsets(const Device& device, std::span<Index> counts);

// Of counts that are not negative; 0 if there are none.
Index largest_of(const Device& device, std::span<const Index> counts);

// The positions of the ones among zeros. `marks` has one spare place at its end, and is overwritten.
Array<Index> marked_positions(const Device& device, std::span<Index> marks);

namespace cuda {
// In one launch, by one block.
GlobalIndex few_counts_to_offsets(const Device& device, std::span<Index> counts);
void exclusive_scan(const Device& device, std::span<Index> values);
}  // namespace cuda

}  // namespace krylith
