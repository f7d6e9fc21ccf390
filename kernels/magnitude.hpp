#pragma once

#include <bit>
#include <cstdint>

#include "kernels/complex.hpp"

namespace krylith {

// The leading bits of |x|, which are all that pivoting needs. They rise with its logarithm, with NaN the
// largest, and integers are quicker to compare among threads.
using Magnitude = std::int32_t;
inline constexpr Magnitude infinite = 0x7ff00000;
inline constexpr Magnitude doubling = 1 << 20;  // what magnitude(x) gains when x doubles

KRYLITH_PORTABLE inline Magnitude magnitude(double x) {
    return static_cast<Magnitude>(std::bit_cast<std::uint64_t>(x) >> 32 & 0x7fffffff);
}
KRYLITH_PORTABLE inline Magnitude magnitude(Complex z) { return magnitude(size_of(z)); }
KRYLITH_PORTABLE inline double value_of(Magnitude size) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(size) << 32);
}

}  // namespace krylith
