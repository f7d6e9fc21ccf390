#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "kernels/types.hpp"

namespace krylith {

// std::complex does not run on a GPU.
struct alignas(16) Complex {
    double re, im;

    KRYLITH_PORTABLE constexpr Complex(double real = 0, double imaginary = 0) : re(real), im(imaginary) {}
    KRYLITH_PORTABLE friend bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }

    KRYLITH_PORTABLE friend Complex operator-(Complex z) { return {-z.re, -z.im}; }
    KRYLITH_PORTABLE friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
    KRYLITH_PORTABLE friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
    KRYLITH_PORTABLE friend Complex operator*(Complex a, Complex b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    // Smith's method, which squares nothing and so does not overflow.
    KRYLITH_PORTABLE friend Complex operator/(Complex a, Complex b) {
        if (std::abs(b.re) < std::abs(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
        const double ratio = b.im / b.re, inverse = 1 / (b.re + b.im * ratio);
        return {(a.re + a.im * ratio) * inverse, (a.im - a.re * ratio) * inverse};
    }
    KRYLITH_PORTABLE Complex& operator+=(Complex z) { return *this = *this + z; }
    KRYLITH_PORTABLE Complex& operator-=(Complex z) { return *this = *this - z; }
    KRYLITH_PORTABLE Complex& operator*=(Complex z) { return *this = *this * z; }
    KRYLITH_PORTABLE Complex& operator/=(Complex z) { return *this = *this / z; }
};

KRYLITH_PORTABLE inline double modulus(Complex z) {
    return z.im == 0 ? std::abs(z.re) : std::hypot(z.re, z.im);
}

// Value i of an array that holds each as two doubles.
KRYLITH_PORTABLE inline Complex pair_at(const double* pairs, std::int64_t i) {
    return {pairs[2 * i], pairs[2 * i + 1]};
}

// The rest is for code that takes real and complex numbers alike.

template <class T>
inline constexpr int parts_of = std::is_same_v<T, Complex> ? 2 : 1;
template <class T>
using InDouble = std::conditional_t<parts_of<T> == 2, Complex, double>;

// Near enough to the modulus for choosing pivots, and quicker.
KRYLITH_PORTABLE inline double size_of(double x) { return std::abs(x); }
KRYLITH_PORTABLE inline double size_of(Complex z) { return std::abs(z.re) + std::abs(z.im); }
KRYLITH_PORTABLE inline double real_part(double x) { return x; }
KRYLITH_PORTABLE inline double real_part(Complex z) { return z.re; }

// Vectors are arrays of doubles either way.
template <class T>
KRYLITH_PORTABLE T read_value(const double* vector, std::int64_t i) {
    if constexpr (parts_of<T> == 2)
        return pair_at(vector, i);
    else
        return vector[i];
}
KRYLITH_PORTABLE inline void write_value(double* vector, std::int64_t i, double x) { vector[i] = x; }
KRYLITH_PORTABLE inline void write_value(double* vector, std::int64_t i, Complex z) {
    vector[2 * i] = z.re, vector[2 * i + 1] = z.im;
}

}  // namespace krylith
