#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/types.hpp"

namespace krylith {

// std::complex does not run on a GPU.
struct Complex {
    double re, im;

    KRYLITH_PORTABLE constexpr Complex(double real = 0, double imaginary = 0) : re(real), im(imaginary) {}
    KRYLITH_PORTABLE friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
};

KRYLITH_PORTABLE inline double modulus(Complex z) {
    return z.im == 0 ? std::abs(z.re) : std::hypot(z.re, z.im);
}

// Value i of an array that holds each as two doubles.
KRYLITH_PORTABLE inline Complex pair_at(const double* pairs, std::int64_t i) {
    return {pairs[2 * i], pairs[2 * i + 1]};
}

}  // namespace krylith
