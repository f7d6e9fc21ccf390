#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "kernels/types.hpp"

// Results that tasks running side by side hand to each other. One that is still to come has all bits set.
namespace krylith {

template <class T>
KRYLITH_PORTABLE bool is_pending(T value) {
    std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t> bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits == -1;
}

template <class T>
KRYLITH_PORTABLE T look_at(const T* result) {
    return *const_cast<const volatile T*>(result);
}

// A NaN that looked pending would be waited for for ever.
template <class T>
KRYLITH_PORTABLE void publish(T* result, T value) {
    *const_cast<volatile T*>(result) = is_pending(value) ? std::numeric_limits<T>::quiet_NaN() : value;
}

// Between writing other values and publish(), and between look_at() and reading them.
KRYLITH_PORTABLE inline void order_memory() {
#ifdef __CUDA_ARCH__
    __threadfence();
#endif
}

}  // namespace krylith
