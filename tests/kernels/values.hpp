#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "kernels/portable/hash.hpp"

namespace krylith::test {

template <class T>
std::vector<T> random_values(std::size_t count, std::uint64_t seed) {
    std::vector<T> values(count);
    for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<T>(random_number(seed, GlobalIndex(i)));
    return values;
}

// The largest difference, in units of T's rounding; NaN if a value is.
template <class T, class Found>
double distance(const std::vector<Found>& found, const std::vector<long double>& expected) {
    long double worst = found.size() == expected.size() ? 0 : NAN;
    for (std::size_t i = 0; i < found.size() && !std::isnan(worst); ++i)
        if (!(std::abs(found[i] - expected[i]) <= worst)) worst = std::abs(found[i] - expected[i]);
    return static_cast<double>(worst / std::numeric_limits<T>::epsilon());
}

}  // namespace krylith::test
