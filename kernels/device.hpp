#pragma once

#include <chrono>
#include <cstddef>
#include <limits>
#include <memory>
#include <stdexcept>

#include "kernels/cpu/page_pool.hpp"

namespace krylith {

namespace cuda {
class Context;
}

#ifdef KRYLITH_HAS_CUDA
inline constexpr bool built_with_cuda = true;
#else
inline constexpr bool built_with_cuda = false;
#endif

// The device is not there, or ran out of memory.
class DeviceError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// The GPU failed in its work. That can show at any moment, even in the middle of an exchange.
class DeviceFault : public DeviceError {
public:
    using DeviceError::DeviceError;
};

// Where an array lives. On the CPU all three are ordinary memory.
enum class Memory {
    pooled,     // on the device, from a pool
    shareable,  // on the device, outside the pool, so that MPI can map it into another process
    pinned,     // on the host, within reach of the device
};

// What kernels must move and compute at the least, by their own count.
struct Work {
    double bytes = 0;
    double flops = 0;
};

// The CPU or one GPU, with its work queue and memory. Copies share them.
// Work is queued in order and may finish after the call that queued it has returned.
class Device {
public:
    static Device cpu(int threads = 1);
    static Device gpu(int ordinal, int threads = 1);  // the threads serve set-up work on the host
    // The ordinal of the GPU that the calling thread last chose.
    static int current_gpu();

    // A constant in a build without CUDA, so that calls into kernels/cuda drop out of it.
    [[gnu::always_inline]] bool is_gpu() const { return built_with_cuda && state_->context != nullptr; }
    int threads() const { return state_->threads; }
    cuda::Context& context() const { return *state_->context; }
    void* stream() const;  // a GPU's cudaStream_t

    // The same device, for work whose bits must not depend on how rows are shared among ranks and threads.
    Device reproducible() const {
        Device same = *this;
        same.reproducible_ = true;
        return same;
    }
    bool is_reproducible() const { return reproducible_; }

    void* allocate(std::size_t bytes, Memory memory) const;
    void release(void* pointer, std::size_t bytes, Memory memory) const noexcept;
    // On the CPU, lets the rest of the program have what the pool has spare.
    void give_back_spare() const noexcept { state_->pages.shrink_spare_to(0); }

    // Queues a copy in any direction. Host memory that is not pinned may be reused on return.
    void copy(void* to, const void* from, std::size_t bytes) const;
    void set_bytes(void* to, int byte, std::size_t bytes) const;
    void wait() const;

    // Directs this thread's CUDA calls to this GPU.
    void make_current() const;
    // Whether that address is in this GPU's memory, or in managed memory.
    bool holds(const void* pointer) const;
    // Work queued here from now on waits for what another CUDA stream has queued, or the other way round.
    void follow(void* stream) const;
    void lead(void* stream) const;

    void count_work(double bytes, double flops) const {
        state_->work = {state_->work.bytes + bytes, state_->work.flops + flops};
    }
    Work work_so_far() const { return state_->work; }

    // Bytes held in arrays on this device; pinned ones do not count.
    std::size_t bytes_in_use() const { return state_->in_use; }
    std::size_t peak_bytes() const { return state_->peak; }
    void reset_peak() const { state_->peak = state_->in_use; }
    // What further arrays can take, as far as the system says.
    std::size_t bytes_available() const;

    // For tests: allocations past the limit fail, and poisoned ones start as NaN or -1.
    void limit_memory(std::size_t bytes) const { state_->limit = bytes; }
    void poison_allocations(bool poison) const { state_->poison = poison; }
    // For tests: the bytes that any GPU has copied to or from the host since the first call.
    static std::size_t bytes_across_bus();

private:
    struct State {
        int threads = 1;
        std::shared_ptr<cuda::Context> context;
        cpu::PagePool pages;
        Work work;
        std::size_t in_use = 0;
        std::size_t peak = 0;
        std::size_t limit = std::numeric_limits<std::size_t>::max();
        bool poison = false;
    };

    Device() = default;

    std::shared_ptr<State> state_ = std::make_shared<State>();
    bool reproducible_ = false;
};

// A point in a device's queue that the host can wait for while later work goes on.
class Marker {
public:
    explicit Marker(const Device& device, bool timed = false);

    void place();
    void wait() const;
    // Both are timed, and have been reached.
    double seconds_since(const Marker& earlier) const;

private:
    Device device_;
    bool timed_;
    std::chrono::steady_clock::time_point time_;  // on the CPU
    std::shared_ptr<void> event_;
};

}  // namespace krylith
