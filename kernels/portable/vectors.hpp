#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/multivector.hpp"
#include "kernels/totals.hpp"

// Work on vectors. The forms for several give each the bits that it gets alone, in one launch.
namespace krylith {

template <class T>
Norm norm(const Device& device, std::span<const T> x);

// The positions that hold NaN or infinity, or zero, counted from `first`.
Occurrences find_non_finite(const Device& device, std::span<const double> x, GlobalIndex first);
Occurrences find_zeros(const Device& device, std::span<const double> x, GlobalIndex first);

// y = x / divisor; y may be x.
template <class From, class To>
void divide(const Device& device, std::span<const From> x, double divisor, std::span<To> y);
template <class From, class To>
void divide_all(const Device& device, MultiVector<const From> x, double divisor, MultiVector<To> y);

// y += factor x
template <class From, class To>
void add_scaled(const Device& device, double factor, std::span<const From> x, std::span<To> y);

// y[i] = weight[i] x[i]
template <class T, class From = T, class To = T>
void weigh(const Device& device, std::span<const T> weight, std::span<const From> x, std::span<To> y);
template <class T, class From = T, class To = T>
void weigh_all(const Device& device, std::span<const T> weight, MultiVector<const From> x, MultiVector<To> y);

// y[i] = x[position[i]]
template <class T>
void gather(const Device& device, std::span<const Index> position, std::span<const T> x, std::span<T> y);
template <class T>
void gather(const Device& device, std::span<const Index> position, SplitVector<T> x, std::span<T> y);
// Positions past x's rows lie in `halo`, which is interleaved. In the second form they hold zeros.
void gather_all(const Device& device, std::span<const Index> position, MultiVector<const double> x,
                const double* halo, MultiVector<double> y);
void gather_or_zero(const Device& device, std::span<const Index> position, MultiVector<const double> x,
                    MultiVector<double> y);

// y[position[i]] = x[i]; the rest of y stays.
void scatter_all(const Device& device, std::span<const Index> position, MultiVector<const double> x,
                 MultiVector<double> y);

// interleaved[i * x.count() + k] = x[k][position[i]]
template <class T>
void interleave(const Device& device, std::span<const Index> position, MultiVector<const T> x,
                T* interleaved);
// y[k][i] = interleaved[i * stride + k]
template <class T>
void deinterleave(const Device& device, const T* interleaved, int stride, MultiVector<T> y);

// first, first + step, and so on.
Array<double> sequence(const Device& device, Index count, double first, double step);

// Values spread evenly over (-1, 1) that depend only on the seed and on first + i.
template <class T>
void fill_random(const Device& device, std::span<T> x, GlobalIndex first, std::uint64_t seed);

}  // namespace krylith
