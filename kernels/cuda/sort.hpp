#pragma once

#include "kernels/array.hpp"
#include "kernels/types.hpp"

namespace krylith::cuda {

// Stable. The keys are not negative.
void sort_by_key(const Device& device, Array<Index>& keys, Array<Index>& values);

// For Index and GlobalIndex.
template <class T>
void sort_without_repeats(const Device& device, Array<T>& values);

}  // namespace krylith::cuda
