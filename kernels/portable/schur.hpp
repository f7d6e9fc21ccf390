#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

// Approximations to the Schur complement C - D F^-1 G of [F G; D C], and scales for its unknowns. `sides`
// holds 1 for each row of [D C], and 0 for the others.
namespace krylith {

// 1 where x is under the limit, and 0 elsewhere.
Array<double> mark_below(const Device& device, std::span<const double> x, double limit);

// [-diag(weight / diagonal) G; I] with global columns, from [G; C]. Rows of no weight are left empty.
Csr<double, GlobalIndex> elimination(const Device& device, CsrView<double> GC, SplitNumbers columns,
                                     std::span<const double> sides, std::span<const Index> constraints,
                                     std::span<const double> weight, std::span<const double> diagonal);

// A square matrix with global columns and this diagonal. A zero in that gives a row of the identity.
Csr<double, GlobalIndex> with_diagonal(const Device& device, CsrView<double> A, SplitNumbers columns,
                                       std::span<const double> diagonal);

// The listed rows with global columns. Those longer than `length` are left empty.
Csr<double, GlobalIndex> short_rows(const Device& device, CsrView<double> A, SplitNumbers columns,
                                    std::span<const Index> rows, Index length);

// A sweep of damped Jacobi on A x = 0 that keeps x positive. Here and in magnitude_product, x includes the
// halo.
Array<double> relaxed(const Device& device, CsrView<double> matrix, std::span<const double> x);
// |A| x
Array<double> magnitude_product(const Device& device, CsrView<double> matrix, std::span<const double> x);
// 1 for a constraint, and force / |diagonal| for the others, or `otherwise` where that is zero.
Array<double> responses(const Device& device, std::span<const double> sides, std::span<const double> force,
                        std::span<const double> diagonal, double otherwise);

// Of the logarithms of positive values.
struct LogMoments {
    Sum<double> count, sum, squares;

    KRYLITH_PORTABLE void merge(const LogMoments& other) {
        count.merge(other.count);
        sum.merge(other.sum);
        squares.merge(other.squares);
    }
    double mean() const { return count.value > 0 ? sum.value / count.value : 0; }
    double variance() const { return count.value > 0 ? squares.value / count.value - mean() * mean() : 0; }
};
LogMoments log_moments(const Device& device, std::span<const double> x, std::span<const Index> positions);

// Inverted diagonal blocks as a matrix with global columns. Row `normalised` of each is scaled so that its
// magnitudes add up to 1.
Csr<double, GlobalIndex> decoupling(const Device& device, std::span<const double> inverse,
                                    GlobalIndex first_row, int size, int normalised);

}  // namespace krylith
