#include "kernels/cpu/page_pool.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <new>

#include <sys/mman.h>

#include "kernels/huge_pages.hpp"
#include "kernels/types.hpp"

namespace krylith::cpu {
namespace {

std::size_t in_whole_pages(std::size_t bytes) { return divide_up(bytes, huge_page_bytes) * huge_page_bytes; }

void* map_aligned(std::size_t bytes) {
    std::size_t room = bytes + huge_page_bytes;
    void* const mapped = mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    void* first = mapped;
    std::align(huge_page_bytes, bytes, first, room);
    if (first != mapped) munmap(mapped, bytes + huge_page_bytes - room);
    munmap(static_cast<char*>(first) + bytes, room - bytes);
    prefer_huge_pages(first, bytes);
    return first;
}

}  // namespace

void* PagePool::allocate(std::size_t bytes) {
    bytes = in_whole_pages(bytes);
    auto best = spare_.end();
    for (auto range = spare_.begin(); range != spare_.end(); ++range)
        if (range->second >= bytes && (best == spare_.end() || range->second < best->second)) best = range;
    void* pointer = nullptr;
    if (best != spare_.end()) {
        auto range = spare_.extract(best);
        pointer = range.key();
        range.key() += bytes;
        if ((range.mapped() -= bytes) > 0) spare_.insert(std::move(range));
        spare_bytes_ -= bytes;
    } else {
        shrink_spare_to(peak_ - std::min(peak_, in_use_ + bytes));
        pointer = map_aligned(bytes);
        if (pointer == nullptr && spare_bytes_ > 0) {
            shrink_spare_to(0);
            pointer = map_aligned(bytes);
        }
        if (pointer == nullptr) return nullptr;
    }
    peak_ = std::max(peak_, in_use_ += bytes);
    return pointer;
}

void PagePool::release(void* pointer, std::size_t bytes) noexcept {
    bytes = in_whole_pages(bytes);
    in_use_ -= bytes;
    try {
        const auto range = spare_.emplace(static_cast<char*>(pointer), bytes).first;
        spare_bytes_ += bytes;
        const auto join_next = [&](auto first) {
            if (const auto next = spare_.find(first->first + first->second); next != spare_.end())
                first->second += spare_.extract(next).mapped();
        };
        join_next(range);
        if (range != spare_.begin()) join_next(std::prev(range));
    } catch (const std::bad_alloc&) {
        munmap(pointer, bytes);
    }
}

void PagePool::shrink_spare_to(std::size_t bytes) noexcept {
    while (spare_bytes_ > bytes) {
        const auto shortest =
            std::ranges::min_element(spare_, {}, [](const auto& range) { return range.second; });
        munmap(shortest->first, shortest->second);
        spare_bytes_ -= shortest->second;
        spare_.erase(shortest);
    }
}

}  // namespace krylith::cpu
