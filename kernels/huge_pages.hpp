#pragma once

#include <cstddef>
#include <memory>

#include <sys/mman.h>

namespace krylith {

inline constexpr std::size_t page_bytes = 4096, huge_page_bytes = std::size_t{2} << 20;

// Page faults on first touch can cost more than filling the memory. Only advice, so a refusal does no harm.
inline void prefer_huge_pages(void* data, std::size_t bytes) {
    if (bytes >= huge_page_bytes && std::align(page_bytes, page_bytes, data, bytes) != nullptr)
        madvise(data, bytes, MADV_HUGEPAGE);
}

}  // namespace krylith
