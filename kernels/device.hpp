#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>

#include "kernels/allocator.hpp"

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

// The CPU or one GPU, with its work queue and memory. Copies share them.
// Work is queued in order and may finish after the call that queued it has returned.
class Device {
public:
    static Device cpu(int threads = 1);
    static Device gpu(int ordinal, int threads = 1);  // the threads serve set-up work on the host
    // The ordinal of the GPU that the calling thread last chose.
    static int current_gpu();
    // Each GPU has one pool for the process, which keeps what has been freed until this is called.
    static void release_spare_gpu_memory();

    // A constant in a build without CUDA, so that calls into kernels/cuda drop out of it.
    [[gnu::always_inline]] bool is_gpu() const { return built_with_cuda && context_ != nullptr; }
    int threads() const { return threads_; }
    cuda::Context& context() const { return *context_; }
    void* stream() const;  // a GPU's cudaStream_t
    bool is_same_as(const Device& other) const { return state_ == other.state_; }

    // The same device, for work whose bits must not depend on how rows are shared among ranks and threads.
    Device reproducible() const {
        Device same = *this;
        same.reproducible_ = true;
        return same;
    }
    bool is_reproducible() const { return reproducible_; }

    // The same work queue, with arrays from elsewhere and its own count of them.
    Device with_allocator(std::shared_ptr<Allocator> allocator) const;
    Allocator& allocator() const;

    // Released with its last owner.
    std::shared_ptr<void> allocate(std::size_t bytes, Memory memory) const;
    // On the CPU, lets the rest of the program have what the pool has spare.
    void give_back_spare() const noexcept { allocator().give_back_spare(); }

    // Queues a copy in any direction. Host memory that is not pinned may be reused on return.
    void copy(void* to, const void* from, std::size_t bytes) const;
    // Speeds up copies from and to that host memory, for as long as the result lives. It may be refused.
    std::shared_ptr<void> pin(void* memory, std::size_t bytes) const;
    void set_bytes(void* to, int byte, std::size_t bytes) const;
    void wait() const;

    // Directs this thread's CUDA calls to this GPU.
    void make_current() const;
    // Whether that address is in this GPU's memory, or in managed memory.
    bool holds(const void* pointer) const;
    // Work queued here from now on waits for what another CUDA stream has queued, or the other way round.
    void follow(void* stream) const;
    void lead(void* stream) const;

    // Bytes held in arrays on this device; pinned ones do not count.
    std::size_t bytes_in_use() const;
    std::size_t peak_bytes() const;
    void reset_peak() const;
    // What further arrays can take, as far as the system says.
    std::size_t bytes_available() const { return allocator().bytes_available(); }

private:
    struct State;

    Device(int threads, std::shared_ptr<cuda::Context> context, std::shared_ptr<Allocator> allocator);

    std::shared_ptr<State> state_;
    cuda::Context* context_;  // the state owns it
    int threads_;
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
    std::int64_t nanoseconds_ = 0;  // on the CPU
    std::shared_ptr<void> event_;
};

}  // namespace krylith
