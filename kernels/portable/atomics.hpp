#pragma once

#include <atomic>
#include <cstdint>
#include <type_traits>

#include "kernels/types.hpp"

// Integers only: their sums and maxima do not depend on the order of arrival.
namespace krylith {

// Returns the total before.
KRYLITH_PORTABLE inline Index atomic_add(Index& total, Index term) {
#ifdef __CUDA_ARCH__
    return atomicAdd(&total, term);
#else
    return std::atomic_ref(total).fetch_add(term, std::memory_order_relaxed);
#endif
}

// Counts how often each number comes up, and may note how often it had before each place.
struct Tally {
    const Index* number;
    Index *count, *before;
    bool alone;  // one thread does it all, and need lock nothing

    KRYLITH_PORTABLE void operator()(Index p) const {
        const Index earlier = alone ? count[number[p]]++ : atomic_add(count[number[p]], 1);
        if (before) before[p] = earlier;
    }
};

KRYLITH_PORTABLE inline std::int64_t atomic_add(std::int64_t& total, std::int64_t term) {
#ifdef __CUDA_ARCH__
    return static_cast<std::int64_t>(
        atomicAdd(reinterpret_cast<unsigned long long*>(&total), static_cast<unsigned long long>(term)));
#else
    return std::atomic_ref(total).fetch_add(term, std::memory_order_relaxed);
#endif
}

KRYLITH_PORTABLE inline void atomic_or(std::uint32_t& bits, std::uint32_t more) {
#ifdef __CUDA_ARCH__
    atomicOr(&bits, more);
#else
    std::atomic_ref(bits).fetch_or(more, std::memory_order_relaxed);
#endif
}

template <class Integer>
KRYLITH_PORTABLE void atomic_max(Integer& largest, std::type_identity_t<Integer> candidate) {
#ifdef __CUDA_ARCH__
    using Word = std::conditional_t<sizeof(Integer) == sizeof(int), int, long long>;
    atomicMax(reinterpret_cast<Word*>(&largest), static_cast<Word>(candidate));
#else
    const std::atomic_ref shared(largest);
    Integer seen = shared.load(std::memory_order_relaxed);
    while (seen < candidate && !shared.compare_exchange_weak(seen, candidate, std::memory_order_relaxed)) {
    }
#endif
}

}  // namespace krylith
