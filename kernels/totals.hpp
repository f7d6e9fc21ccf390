#pragma once

#include <cmath>
#include <limits>

#include "kernels/types.hpp"

// What a reduction accumulates. Each starts empty, and merges with another of its kind.
namespace krylith {

template <class T>
struct Sum {
    T value = 0;

    KRYLITH_PORTABLE void add(T term) { value += term; }
    KRYLITH_PORTABLE void merge(const Sum& other) { add(other.value); }
};

// Of values that are not negative.
template <class T>
struct Largest {
    T value = 0;

    KRYLITH_PORTABLE void add(T candidate) { value = candidate > value ? candidate : value; }
    KRYLITH_PORTABLE void merge(const Largest& other) { add(other.value); }
};

// How many items were noted, and the first of them.
struct Occurrences {
    GlobalIndex count = 0;
    GlobalIndex first = std::numeric_limits<GlobalIndex>::max();

    KRYLITH_PORTABLE void note(GlobalIndex item) { merge({1, item}); }
    KRYLITH_PORTABLE void merge(const Occurrences& other) {
        count += other.count;
        first = other.first < first ? other.first : first;
    }
    explicit operator bool() const { return count > 0; }
};

// A 2-norm that neither overflows nor underflows: tiny, ordinary and huge values are squared at
// separate scales (Blue's method). A NaN among the values makes it NaN.
struct Norm {
    static constexpr double least_ordinary = 0x1p-480, most_ordinary = 0x1p480;

    double tiny = 0, ordinary = 0, huge = 0;
    Largest<double> largest;

    KRYLITH_PORTABLE void add(double value) {
        const double size = std::abs(value);
        largest.add(size);
        if (size > most_ordinary)
            huge += (size * 0x1p-560) * (size * 0x1p-560);
        else if (size < least_ordinary)
            tiny += (size * 0x1p600) * (size * 0x1p600);
        else
            ordinary += size * size;
    }
    KRYLITH_PORTABLE void merge(const Norm& other) {
        tiny += other.tiny;
        ordinary += other.ordinary;
        huge += other.huge;
        largest.merge(other.largest);
    }
    double value() const {
        return std::hypot(std::hypot(std::sqrt(tiny) * 0x1p-600, std::sqrt(ordinary)),
                          std::sqrt(huge) * 0x1p560);
    }
};

}  // namespace krylith
