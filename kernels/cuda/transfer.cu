// The driver moves ordinary host memory through a pinned buffer with one thread, at a fraction of the bus's
// speed. Here several threads fill or empty one buffer while the bus has another.
#include <array>
#include <cstring>
#include <mutex>

#include "kernels/cuda/check.cuh"
#include "kernels/cuda/context.hpp"
#include "kernels/cuda/process_state.hpp"
#include "kernels/types.hpp"

namespace krylith::cuda {
namespace {

constexpr std::size_t piece_bytes = std::size_t{8} << 20;

cudaMemoryType kind_of(const void* pointer) {
    cudaPointerAttributes found{};
    cuda::check(cudaPointerGetAttributes(&found, pointer), "tell where an array is");
    return found.type;
}

void copy_with_threads(std::byte* to, const std::byte* from, std::size_t bytes, int threads) {
    constexpr std::size_t share = 1 << 18;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (std::size_t first = 0; first < bytes; first += share)
        std::memcpy(to + first, from + first, std::min(share, bytes - first));
}

}  // namespace

void Context::copy(void* to, const void* from, std::size_t bytes, int threads) const {
    const bool is_worth_it = threads > 1 && bytes >= piece_bytes / 2;
    const bool is_upload =
        is_worth_it && kind_of(from) == cudaMemoryTypeUnregistered && kind_of(to) == cudaMemoryTypeDevice;
    const bool is_download =
        is_worth_it && kind_of(to) == cudaMemoryTypeUnregistered && kind_of(from) == cudaMemoryTypeDevice;
    // Another thread's solver may have the buffers.
    std::unique_lock lock(process_->staging_mutex, std::defer_lock);
    if (!(is_upload || is_download) || !lock.try_lock() || !process_->has_staging(piece_bytes))
        return copy(to, from, bytes);

    const std::size_t pieces = divide_up(bytes, piece_bytes);
    const auto length_of = [&](std::size_t piece) {
        return std::min(piece_bytes, bytes - piece * piece_bytes);
    };
    const auto buffer_of = [&](std::size_t piece) -> StagingBuffer& {
        return process_->staging[piece % process_->staging.size()];
    };
    auto* target = static_cast<std::byte*>(to);
    const auto* source = static_cast<const std::byte*>(from);
    for (std::size_t piece = 0; piece <= pieces; ++piece) {
        if (piece < pieces) {
            const StagingBuffer& buffer = buffer_of(piece);
            wait_for(buffer.last_use.get());
            if (is_upload)
                copy_with_threads(buffer.memory, source + piece * piece_bytes, length_of(piece), threads);
            copy(is_upload ? target + piece * piece_bytes : buffer.memory,
                 is_upload ? buffer.memory : source + piece * piece_bytes, length_of(piece));
            record(buffer.last_use.get());
        }
        if (is_download && piece > 0) {
            wait_for(buffer_of(piece - 1).last_use.get());
            copy_with_threads(target + (piece - 1) * piece_bytes, buffer_of(piece - 1).memory,
                              length_of(piece - 1), threads);
        }
    }
}

std::shared_ptr<void> Context::pin(void* memory, std::size_t bytes) const {
    if (cudaHostRegister(memory, bytes, cudaHostRegisterDefault) == cudaSuccess)
        return {memory, cudaHostUnregister};
    cudaGetLastError();
    return nullptr;
}

}  // namespace krylith::cuda
