#pragma once

#include "kernels/types.hpp"

namespace krylith {

// The first position in sorted[begin, end) whose value is not below `wanted`.
template <class T>
KRYLITH_PORTABLE Index first_not_below(const T* sorted, Index begin, Index end, T wanted) {
    if (begin >= end) return begin;
    for (Index count = end - begin; count > 1; count -= count / 2)  // no branch depends on the values
        begin += sorted[begin + count / 2 - 1] < wanted ? count / 2 : 0;
    return begin + (sorted[begin] < wanted ? 1 : 0);
}

// The same, for a position that is probably near `begin`.
template <class T>
KRYLITH_PORTABLE Index skip_below(const T* sorted, Index begin, Index end, T wanted) {
    for (int tries = 0; tries < 8; ++tries, ++begin)
        if (begin == end || sorted[begin] >= wanted) return begin;
    return first_not_below(sorted, begin, end, wanted);
}

}  // namespace krylith
