#pragma once

#include <cstddef>

namespace krylith {

// Where an array lives. On the CPU all three are ordinary memory.
enum class Memory {
    pooled,     // on the device, from a pool
    shareable,  // on the device, outside the pool, so that MPI can map it into another process
    pinned,     // on the host, within reach of the device
};

// Where a device's arrays come from.
class Allocator {
public:
    virtual ~Allocator() = default;

    // Null when memory has run out.
    virtual void* allocate(std::size_t bytes, Memory memory) = 0;
    virtual void release(void* pointer, std::size_t bytes, Memory memory) noexcept = 0;
    // What further arrays can take, as far as the system says.
    virtual std::size_t bytes_available() const = 0;
    // Lets the rest of the program have what is kept for later arrays.
    virtual void give_back_spare() noexcept {}
};

}  // namespace krylith
