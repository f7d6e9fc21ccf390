#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

// Work on single vectors.
namespace krylith {

template <class T>
Norm norm(const Device& device, std::span<const T> x);

// The positions that hold NaN or infinity, or zero, counted from `first`.
Occurrences find_non_finite(const Device& device, std::span<const double> x, GlobalIndex first);
Occurrences find_zeros(const Device& device, std::span<const double> x, GlobalIndex first);

// y = x / divisor; y may be x.
template <class From, class To>
void divide(const Device& device, std::span<const From> x, double divisor, std::span<To> y);

// y += factor x
template <class From, class To>
void add_scaled(const Device& device, double factor, std::span<const From> x, std::span<To> y);

// y[i] = weight[i] x[i]
template <class T, class From = T, class To = T>
void weigh(const Device& device, std::span<const T> weight, std::span<const From> x, std::span<To> y);

// y[i] = x[position[i]]
template <class T>
void gather(const Device& device, std::span<const Index> position, std::span<const T> x, std::span<T> y);
template <class T>
void gather(const Device& device, std::span<const Index> position, SplitVector<T> x, std::span<T> y);

// first, first + step, and so on.
Array<double> sequence(const Device& device, Index count, double first, double step);

// Values spread evenly over (-1, 1) that depend only on the seed and on first + i.
template <class T>
void fill_random(const Device& device, std::span<T> x, GlobalIndex first, std::uint64_t seed);

}  // namespace krylith
