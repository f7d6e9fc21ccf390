#pragma once

#include "kernels/types.hpp"

namespace krylith {

// The first position in sorted[begin, end) whose value is not below `wanted`.
template <class T>
KRYLITH_PORTABLE Index first_not_below(const T* sorted, Index begin, Index end, T wanted) {
    while (begin < end) {
        const Index middle = begin + (end - begin) / 2;
        if (sorted[middle] < wanted)
            begin = middle + 1;
        else
            end = middle;
    }
    return begin;
}

// The same, for a position that is probably near `begin`.
template <class T>
KRYLITH_PORTABLE Index skip_below(const T* sorted, Index begin, Index end, T wanted) {
    for (int tries = 0; tries < 8; ++tries, ++begin)
        if (begin == end || sorted[begin] >= wanted) return begin;
    return first_not_below(sorted, begin, end, wanted);
}

}  // namespace krylith
