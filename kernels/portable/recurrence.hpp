#pragma once

#include <span>

#include "kernels/device.hpp"
#include "kernels/exact_sum.hpp"

// The passes over vectors that CG and BiCGStab are made of. Vectors that are only read may coincide.
namespace krylith {

struct TwoDots {
    double first = 0, second = 0;

    KRYLITH_PORTABLE void merge(const TwoDots& other) {
        first += other.first;
        second += other.second;
    }
};

// x.y and x.z
TwoDots dots(const Device& device, std::span<const double> x, std::span<const double> y,
             std::span<const double> z);

// This rank's part of x.y over 2^(x_exponent + y_exponent), where no value reaches 2 to its exponent.
ExactSum exact_dot(const Device& device, std::span<const double> x, int x_exponent, std::span<const double> y,
                   int y_exponent, GlobalIndex all_rows);

// p = z + beta (p - omega v). An empty v counts as zero.
void turn_direction(const Device& device, std::span<const double> z, double beta, std::span<double> p,
                    double omega = 0, std::span<const double> v = {});

struct Move {
    double length;
    std::span<const double> direction, image;  // the image is A times the direction
};

// to = from + length direction, and r -= length image. Returns the new r.r and r.w.
// `to` may be `from`; the direction and w may be r.
TwoDots take_move(const Device& device, const Move& move, std::span<const double> from, std::span<double> to,
                  std::span<double> r, std::span<const double> w);

}  // namespace krylith
