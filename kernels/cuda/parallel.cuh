#pragma once

#include "kernels/cuda/launch.cuh"

// The GPU half of kernels/portable/parallel.hpp.
namespace krylith::cuda {

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(Index count, Body body) {
    if (thread_number() < count) body(thread_number());
}

// Leaves one total for each block. Every merge has a fixed place, so the result is repeatable.
template <class Total, class Body>
__global__ void __launch_bounds__(block_threads) reduce_kernel(Index count, Body body, Total* totals) {
    __shared__ alignas(Total) unsigned char storage[block_threads * sizeof(Total)];
    Total* shared = reinterpret_cast<Total*>(storage);
    Total total;
    for (std::int64_t i = thread_number(); i < count; i += gridDim.x * block_threads)
        body(static_cast<Index>(i), total);
    shared[threadIdx.x] = total;
    for (unsigned half = block_threads / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) shared[threadIdx.x].merge(shared[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) totals[blockIdx.x] = shared[0];
}

template <class Total>
struct MergeTotals {
    const Total* totals;
    __device__ void operator()(Index i, Total& total) const { total.merge(totals[i]); }
};

template <class Total, class Body>
Total reduce(Context& gpu, Index count, const Body& body) {
    static_assert(sizeof(Total) <= Context::mailbox_bytes);
    constexpr int room = Context::scratch_bytes / sizeof(Total);
    const int blocks = std::min({blocks_for(count), resident_blocks(gpu, reduce_kernel<Total, Body>), room});
    auto* totals = static_cast<Total*>(gpu.scratch());
    auto* result = static_cast<Total*>(gpu.mailbox());
    launch(gpu, blocks, reduce_kernel<Total, Body>, count, body, totals);
    launch(gpu, 1, reduce_kernel<Total, MergeTotals<Total>>, blocks, MergeTotals<Total>{totals}, result);
    gpu.wait();
    return *result;
}

}  // namespace krylith::cuda
