#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

namespace krylith {

// The largest |a_ij| once the diagonal has been scaled to 1, in each of three ways.
struct Dominance {
    static constexpr double unit = 0x1p16;  // of the two sums

    Largest<double> by_rows, by_columns, by_both;
    Largest<double> largest_diagonal, largest_inverse_diagonal;
    Sum<double> opposing, agreeing;  // off the diagonal and over it, by whether they have its sign
    // Of a_ij^2 / |a_ii a_jj| among the rank's own columns. A symmetric matrix has as much on either side.
    Sum<double> above_diagonal, below_diagonal;

    KRYLITH_PORTABLE void merge(const Dominance& other) {
        by_rows.merge(other.by_rows);
        by_columns.merge(other.by_columns);
        by_both.merge(other.by_both);
        largest_diagonal.merge(other.largest_diagonal);
        largest_inverse_diagonal.merge(other.largest_inverse_diagonal);
        opposing.merge(other.opposing);
        agreeing.merge(other.agreeing);
        above_diagonal.merge(other.above_diagonal);
        below_diagonal.merge(other.below_diagonal);
    }
};

// The diagonal comes with its halo. A zero in it makes its largest inverse infinite.
Dominance measure_dominance(const Device& device, CsrView<double> matrix, SplitVector<double> diagonal);

// |x[i]| to the power of minus `power`, which is 0, 1/2 or 1. A zero gives 1.
Array<double> inverse_powers(const Device& device, std::span<const double> x, double power);

}  // namespace krylith
