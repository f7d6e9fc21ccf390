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
        return reinterpret_cast<T*>(chunks_[top_.chunk].data.get() + (top_.used - bytes));
    }
    Mark mark() const { return top_; }
    void take_back(Mark mark) { top_ = mark; }

private:
    struct Chunk {
        std::unique_ptr<std::byte[]> data;  // NOLINT(*-avoid-c-arrays): not zeroed
        std::size_t bytes;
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
