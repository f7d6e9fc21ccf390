#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cuda/check.cuh"
#include "kernels/cuda/context.hpp"
#include "kernels/types.hpp"

namespace krylith::cuda {

inline constexpr int warp_threads = 32;
inline constexpr int block_threads = 256;
inline constexpr int block_warps = block_threads / warp_threads;
inline constexpr unsigned whole_warp = 0xffffffffu;

inline int blocks_for(Index threads) { return divide_up(threads, block_threads); }

template <class... Parameters>
int resident_blocks(Context& gpu, void (*kernel)(Parameters...)) {
    return gpu.resident_blocks(reinterpret_cast<const void*>(kernel), block_threads);
}

struct Grid {
    Grid(dim3 block_count, int threads_each = block_threads, std::size_t bytes = 0)
        : blocks(block_count), threads(threads_each), shared_bytes(bytes) {}
    Grid(int block_count, int threads_each = block_threads, std::size_t bytes = 0)
        : Grid(dim3(block_count), threads_each, bytes) {}

    dim3 blocks;
    int threads;
    std::size_t shared_bytes;
};

template <class... Parameters, class... Arguments>
void launch(Context& gpu, Grid grid, void (*kernel)(Parameters...), const Arguments&... arguments) {
    if (grid.blocks.x == 0) return;
    if (grid.shared_bytes > 32 << 10)  // with its static memory, it may pass the 48 KB that need no asking
        gpu.allow_shared_bytes(reinterpret_cast<const void*>(kernel));
    kernel<<<grid.blocks, grid.threads, grid.shared_bytes, gpu.stream()>>>(arguments...);
    check(cudaGetLastError(), "launch a kernel");
}

__device__ inline Index thread_number() {
    return static_cast<Index>(blockIdx.x * block_threads + threadIdx.x);
}
__device__ inline int lane_number() { return static_cast<int>(threadIdx.x % warp_threads); }
__device__ inline int warp_number() { return static_cast<int>(threadIdx.x / warp_threads); }

}  // namespace krylith::cuda
