#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

#include "kernels/huge_pages.hpp"

namespace krylith {

// Uninitialised memory that is handed out in order, and taken back only from the end. It keeps its pages,
// since fresh ones cost more than a small front's arithmetic.
class FrontArena {
public:
    struct Mark {
        std::size_t chunk = 0, used = 0;
    };

    // The first chunk has room for what is expected, and later ones are for the rest.
    explicit FrontArena(std::size_t expected_bytes = 0, bool in_huge_pages = false)
        : next_bytes_(expected_bytes), in_huge_pages_(in_huge_pages) {}

    template <class T>
    T* take(std::size_t count) {
        const std::size_t bytes = (count * sizeof(T) + 15) / 16 * 16;
        for (; top_.chunk < chunks_.size(); top_ = {top_.chunk + 1, 0})
            if (top_.used + bytes <= chunks_[top_.chunk].bytes) break;
        if (top_.chunk == chunks_.size())
            add_chunk(std::max({bytes + (chunks_.empty() ? 0 : bytes / 2), next_bytes_, std::size_t{4096}}));
        top_.used += bytes;
        if (!in_huge_pages_) chunks_[top_.chunk].map_pages_to(top_.used);
        return reinterpret_cast<T*>(chunks_[top_.chunk].data.get() + (top_.used - bytes));
    }
    Mark mark() const { return top_; }
    void take_back(Mark mark) { top_ = mark; }

private:
    struct Chunk {
        std::unique_ptr<std::byte[]> data;  // NOLINT(*-avoid-c-arrays): not zeroed
        std::size_t bytes, mapped = 0;

        // Many pages in one call cost less than a fault for each. Only advice, so a refusal does no harm.
        void map_pages_to([[maybe_unused]] std::size_t end) {
#ifdef MADV_POPULATE_WRITE
            constexpr std::size_t batch = 64 * page_bytes;
            if (end <= mapped || bytes < batch) return;
            void* first = data.get() + mapped;
            std::size_t length = std::min(bytes, end + batch) - mapped;
            mapped += length;
            if (std::align(page_bytes, page_bytes, first, length) != nullptr)
                madvise(first, length, MADV_POPULATE_WRITE);
#endif
        }
    };

    void add_chunk(std::size_t bytes) {
        chunks_.push_back(
            {std::make_unique_for_overwrite<std::byte[]>(bytes), bytes});  // NOLINT(*-avoid-c-arrays)
        if (in_huge_pages_) prefer_huge_pages(chunks_.back().data.get(), bytes);
        total_bytes_ += bytes;
        next_bytes_ = total_bytes_ / 8;
    }

    std::vector<Chunk> chunks_;
    Mark top_;
    std::size_t next_bytes_, total_bytes_ = 0;
    bool in_huge_pages_;
};

}  // namespace krylith
