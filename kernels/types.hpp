#pragma once

#include <cstdint>

// Marks a function or lambda that runs on both back ends.
#ifdef __CUDACC__
#define KRYLITH_PORTABLE __host__ __device__
#else
#define KRYLITH_PORTABLE
#endif

namespace krylith {

using Index = std::int32_t;        // a row, column or entry within one rank
using GlobalIndex = std::int64_t;  // a row, column or entry of the whole system

// The most rows or entries on one rank. Kernels step a little past the last index before they stop.
inline constexpr Index most_per_rank = INT32_MAX - (1 << 16);

template <class T>
constexpr T divide_up(T value, T divisor) {
    return value / divisor + (value % divisor != 0 ? 1 : 0);
}

}  // namespace krylith
