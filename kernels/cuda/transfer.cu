// The driver moves ordinary host memory through a pinned buffer with one thread, at a fraction of the bus's
// speed. Here each of several threads has a buffer of its own. They do not wait for each other until the end,
// so one that must share its core with another program holds up little.
#include <atomic>
#include <cstring>
#include <mutex>

#include "kernels/callers_gpu.hpp"
#include "kernels/cpu/tasks.hpp"
#include "kernels/cuda/check.cuh"
#include "kernels/cuda/context.hpp"
#include "kernels/cuda/process_state.hpp"
#include "kernels/types.hpp"

namespace krylith::cuda {
namespace {

constexpr int most_workers = 16;
constexpr std::size_t least_bytes = 4 << 20, buffer_bytes = 3 << 19;

cudaMemoryType kind_of(const void* pointer) {
    cudaPointerAttributes found{};
    cuda::check(cudaPointerGetAttributes(&found, pointer), "tell where an array is");
    return found.type;
}

void wait_for_bus(const StagingBuffer& buffer) {
    cuda::check(cudaEventSynchronize(static_cast<cudaEvent_t>(buffer.last_use.get())), "copy memory");
}

}  // namespace

void Context::copy(void* to, const void* from, std::size_t bytes, int threads) const {
    const bool is_worth_it = threads > 1 && bytes >= least_bytes;
    const bool is_upload =
        is_worth_it && kind_of(from) == cudaMemoryTypeUnregistered && kind_of(to) == cudaMemoryTypeDevice;
    const bool is_download =
        is_worth_it && kind_of(to) == cudaMemoryTypeUnregistered && kind_of(from) == cudaMemoryTypeDevice;
    // Another thread's solver may have the buffers.
    std::unique_lock lock(process_->staging_mutex, std::defer_lock);
    if (!(is_upload || is_download) || !lock.try_lock() || !process_->has_staging(most_workers, buffer_bytes))
        return copy(to, from, bytes);

    if (watch) wait();  // the workers cannot keep watch on a stream that may be stuck
    const int workers = std::min(threads, most_workers);
    const std::size_t piece = std::min(buffer_bytes, divide_up<std::size_t>(bytes, 4096 * workers) * 4096);
    std::atomic<std::size_t> handed_out = 0;
    cpu::run_tasks(workers, workers, [&](int worker, int) {
        const CallersGpu of_this_thread;
        make_current();
        const StagingBuffer& buffer = process_->staging[worker];
        for (std::size_t first = 0; (first = handed_out.fetch_add(piece)) < bytes;) {
            std::byte* target = static_cast<std::byte*>(to) + first;
            const std::byte* source = static_cast<const std::byte*>(from) + first;
            const std::size_t length = std::min(piece, bytes - first);
            wait_for_bus(buffer);
            if (is_upload) std::memcpy(buffer.memory, source, length);
            copy(is_upload ? target : buffer.memory, is_upload ? buffer.memory : source, length);
            record(buffer.last_use.get());
            if (is_upload) continue;
            wait_for_bus(buffer);
            std::memcpy(target, buffer.memory, length);
        }
    });
}

std::shared_ptr<void> Context::pin(void* memory, std::size_t bytes) const {
    if (cudaHostRegister(memory, bytes, cudaHostRegisterDefault) == cudaSuccess)
        return {memory, cudaHostUnregister};
    cudaGetLastError();
    return nullptr;
}

}  // namespace krylith::cuda
