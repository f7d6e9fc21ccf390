#pragma once

#include <cmath>

#include "kernels/types.hpp"

// Sums whose bits do not depend on the order of their terms. Each term is split into multiples of two fixed
// units, so small that no partial sum of them needs rounding (after Demmel and Nguyen, 2015). Code that uses
// these must be compiled without fused multiply-adds.
namespace krylith {

// The least power of two above a size; 0, infinity and NaN stay as they are.
KRYLITH_PORTABLE inline double power_above(double size) {
    return size > 0 && std::isfinite(size) ? std::scalbn(2.0, std::ilogb(size)) : size;
}

// Adding either and taking it away again rounds a number to a multiple of its unit.
struct Rounders {
    double coarse = 0, fine = 0;

    Rounders() = default;
    // For up to `terms` terms whose sizes add up to at most `bound`. Both are powers of two.
    KRYLITH_PORTABLE Rounders(double bound, double terms)
        : coarse(3 * bound), fine(coarse * (terms * 0x1p-52)) {}

    KRYLITH_PORTABLE void add(double term, double& high, double& low) const {
        const double rounded = (term + coarse) - coarse;
        high += rounded;
        low += ((term - rounded) + fine) - fine;
    }
};

struct ExactSum {
    double high = 0, low = 0;

    KRYLITH_PORTABLE void merge(const ExactSum& other) {
        high += other.high;
        low += other.low;
    }
};

}  // namespace krylith
