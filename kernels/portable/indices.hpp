#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

// A caller's indices, which may be of either width, count from anywhere, and hold anything.
namespace krylith {

// result = given - origin. Returns the places where that is negative or not below `limit`, which must fit To.
template <class To, class From>
Occurrences rebase(const Device& device, std::span<const From> given, GlobalIndex origin, GlobalIndex limit,
                   std::span<To> result);

// In every row, strictly. The offsets must be sound.
template <class Column>
bool has_rising_columns(const Device& device, CsrView<double, Column> A);

}  // namespace krylith
