#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "kernels/huge_pages.hpp"

namespace krylith {

template <class T>
struct UnfilledAllocator : std::allocator<T> {
    UnfilledAllocator() = default;
    template <class U>
    explicit UnfilledAllocator(const UnfilledAllocator<U>&) {}

    T* allocate(std::size_t count) {
        T* data = std::allocator<T>::allocate(count);
        if (count * sizeof(T) >= 32 * huge_page_bytes) prefer_huge_pages(data, count * sizeof(T));
        return data;
    }
    void construct(T* at) { ::new (at) T; }
};

// Growing it writes nothing, so its pages are first touched by the threads that fill it, if at all.
template <class T>
using UnfilledVector = std::vector<T, UnfilledAllocator<T>>;

}  // namespace krylith
