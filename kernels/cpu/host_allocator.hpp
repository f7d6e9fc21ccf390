#pragma once

#include "kernels/allocator.hpp"
#include "kernels/cpu/page_pool.hpp"

namespace krylith::cpu {

// Takes large arrays from a pool of huge pages, and small ones from the heap.
class HostAllocator final : public Allocator {
public:
    explicit HostAllocator(int threads) : threads_(threads) {}

    void* allocate(std::size_t bytes, Memory memory) override;
    void release(void* pointer, std::size_t bytes, Memory memory) noexcept override;
    std::size_t bytes_available() const override;
    void give_back_spare() noexcept override { pages_.shrink_spare_to(0); }

private:
    int threads_;
    PagePool pages_;
};

}  // namespace krylith::cpu
