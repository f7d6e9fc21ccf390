#pragma once

#include <span>

#include "kernels/array.hpp"
#include "kernels/totals.hpp"

// A caller's indices, which may be of either width, count from anywhere, and hold anything.
namespace krylith {

// given - origin, with -1 for any that is then not below `limit`, which must fit To, or is negative.
template <class To, class From>
Array<To> rebased(const Device& device, std::span<const From> given, GlobalIndex origin, GlobalIndex limit);

template <class T>
Occurrences find_negative(const Device& device, std::span<const T> indices);

}  // namespace krylith
