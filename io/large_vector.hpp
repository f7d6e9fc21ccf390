#pragma once

#include <memory>
#include <vector>

#include "kernels/cpu/tasks.hpp"
#include "kernels/huge_pages.hpp"

namespace krylith::io {

// A vector of zeros. All threads fault its pages in: one thread would take longer over that than all take to
// fill the vector afterwards.
template <class T>
std::vector<T> large_vector(std::size_t count, int threads) {
    std::vector<T> values;
    values.reserve(count);
    void* first = values.data();
    std::size_t bytes = count * sizeof(T);
    prefer_huge_pages(first, bytes);
#ifdef MADV_POPULATE_WRITE
    if (threads > 1 && std::align(huge_page_bytes, huge_page_bytes, first, bytes) != nullptr)
        cpu::run_tasks(threads, static_cast<int>(bytes / huge_page_bytes), [&](int page, int) {
            madvise(static_cast<char*>(first) + page * huge_page_bytes, huge_page_bytes, MADV_POPULATE_WRITE);
        });
#endif
    values.resize(count);
    return values;
}

}  // namespace krylith::io
