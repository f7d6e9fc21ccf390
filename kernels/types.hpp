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

template <class T>
constexpr T divide_up(T value, T divisor) {
    return value / divisor + (value % divisor != 0 ? 1 : 0);
}

}  // namespace krylith
