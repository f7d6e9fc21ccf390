#pragma once

#include "kernels/cuda/launch.cuh"

// The GPU half of kernels/portable/parallel.hpp.
namespace krylith::cuda {

template <class Body>
__global__ void __launch_bounds__(block_threads) for_each_kernel(Index count, Body body) {
    if (thread_number() < count) body(thread_number());
}

// One value a thread leaves too few loads in flight to reach the memory's bandwidth.
inline constexpr int values_per_thread = 4;

template <class T, class Value>
__global__ void __launch_bounds__(block_threads) assign_kernel(Index count, T* y, Value value) {
    const unsigned first = blockIdx.x * (values_per_thread * block_threads) + threadIdx.x;
    T values[values_per_thread];
#pragma unroll
    for (unsigned k = 0, i = first; k < values_per_thread; ++k, i += block_threads)
        if (i < count) values[k] = value(static_cast<Index>(i));
#pragma unroll
    for (unsigned k = 0, i = first; k < values_per_thread; ++k, i += block_threads)
        if (i < count) y[i] = values[k];
}

// Leaves one total for the block. Every merge has a fixed place, so the result is repeatable.
template <int threads, class Total>
__device__ void merge_in_block(const Total& total, Total* totals) {
    __shared__ alignas(Total) unsigned char storage[threads * sizeof(Total)];
    Total* shared = reinterpret_cast<Total*>(storage);
    shared[threadIdx.x] = total;
    for (unsigned half = threads / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) shared[threadIdx.x].merge(shared[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) totals[blockIdx.x] = shared[0];
}

template <class Total, class Body>
__global__ void __launch_bounds__(block_threads) reduce_kernel(Index count, Body body, Total* totals) {
    Total total;
    for (std::int64_t i = thread_number(); i < count; i += gridDim.x * block_threads)
        body(static_cast<Index>(i), total);
    merge_in_block<block_threads>(total, totals);
}

template <class Total>
struct MergeTotals {
    const Total* totals;
    __device__ void operator()(Index i, Total& total) const { total.merge(totals[i]); }
};

// Merges the totals that blocks have left in the scratch space, and waits for the result.
template <class Total>
Total merge_blocks(Context& gpu, int blocks) {
    static_assert(sizeof(Total) <= Context::mailbox_bytes);
    auto* result = static_cast<Total*>(gpu.mailbox());
    launch(gpu, 1, reduce_kernel<Total, MergeTotals<Total>>, blocks,
           MergeTotals<Total>{static_cast<Total*>(gpu.scratch())}, result);
    gpu.wait();
    return *result;
}

template <class Total, class Body>
Total reduce(Context& gpu, Index count, const Body& body) {
    constexpr int room = Context::scratch_bytes / sizeof(Total);
    const int blocks = std::min({blocks_for(count), resident_blocks(gpu, reduce_kernel<Total, Body>), room});
    launch(gpu, blocks, reduce_kernel<Total, Body>, count, body, static_cast<Total*>(gpu.scratch()));
    return merge_blocks<Total>(gpu, blocks);
}

}  // namespace krylith::cuda
