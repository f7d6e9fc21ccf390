#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/complex.hpp"

namespace krylith::fronts {

// Which pivots a front takes, on either device (Duff and Reid, 1983).
struct PivotRule {
    double threshold;    // a pivot is at least this share of the largest entry in its column
    double least_pivot;  // a column with nothing larger is rounding noise, and gets a pivot of this size

    // In LU another candidate's row costs no fill, so the diagonal must be much more than merely enough.
    template <class T>
    KRYLITH_PORTABLE bool keeps_diagonal(T diagonal, double largest) const {
        return !(size_of(diagonal) < std::max(threshold, 0.25) * largest);
    }
    // Whether a 2 by 2 pivot, of sizes [a b; b c], gives multipliers as small as a single one must. The last
    // two arguments are the largest of the other entries in its columns.
    template <class T>
    KRYLITH_PORTABLE bool takes_pair(T first, T both, T second, double beside_a, double beside_c) const {
        const double determinant = size_of(InDouble<T>(first) * second - InDouble<T>(both) * both);
        const double a = size_of(first), b = size_of(both), c = size_of(second);
        return determinant >= least_pivot * std::max(a, std::max(b, c)) && determinant > 0.25 * b * b &&
               threshold * std::max(c * beside_a + b * beside_c, b * beside_a + a * beside_c) <= determinant;
    }
};

}  // namespace krylith::fronts
