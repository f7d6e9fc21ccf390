#include "kernels/cpu/host_allocator.hpp"

#include <cstdlib>

#include "kernels/cpu/memory.hpp"
#include "kernels/huge_pages.hpp"

namespace krylith::cpu {
namespace {

#ifdef __SANITIZE_ADDRESS__
bool suits_pool(std::size_t) { return false; }  // the sanitizer guards only what malloc gave
#else
bool suits_pool(std::size_t bytes) { return bytes >= 2 * huge_page_bytes; }
#endif

void* allocate_on_heap(std::size_t bytes) {
    constexpr std::size_t cache_line = 64;
    void* pointer = nullptr;
    return posix_memalign(&pointer, cache_line, bytes) == 0 ? pointer : nullptr;
}

}  // namespace

void* HostAllocator::allocate(std::size_t bytes, Memory) {
    return suits_pool(bytes) ? pages_.allocate(bytes) : allocate_on_heap(bytes);
}

void HostAllocator::release(void* pointer, std::size_t bytes, Memory) noexcept {
    if (suits_pool(bytes))
        pages_.release(pointer, bytes);
    else
        std::free(pointer);
    // A fresh page is placed near the thread that first touches it, which matters more on several sockets.
    if (threads_ > 1) give_back_spare();
}

std::size_t HostAllocator::bytes_available() const { return cpu::bytes_available() + pages_.spare_bytes(); }

}  // namespace krylith::cpu
