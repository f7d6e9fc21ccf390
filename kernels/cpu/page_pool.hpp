#pragma once

#include <cstddef>
#include <map>

namespace krylith::cpu {

// Memory for large arrays, in huge pages. The system clears each fresh page, which can take a tenth of
// multigrid's time, so freed ones are kept for later arrays. It never holds more than was once in use.
class PagePool {
public:
    PagePool() = default;
    PagePool(const PagePool&) = delete;
    PagePool& operator=(const PagePool&) = delete;
    ~PagePool() { shrink_spare_to(0); }

    void* allocate(std::size_t bytes);  // null if the system refuses
    void release(void* pointer, std::size_t bytes) noexcept;

    std::size_t spare_bytes() const { return spare_bytes_; }
    void shrink_spare_to(std::size_t bytes) noexcept;

private:
    std::map<char*, std::size_t> spare_;  // ranges, none touching another
    std::size_t spare_bytes_ = 0, in_use_ = 0, peak_ = 0;
};

}  // namespace krylith::cpu
