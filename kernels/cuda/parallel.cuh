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

// Where blocks leave their totals. If they are few, the last to finish merges them, which saves a launch.
template <class Total>
struct BlockTotals {
    static constexpr int few = 2 * block_threads;

    explicit BlockTotals(Context& gpu)
        : of_blocks(static_cast<Total*>(gpu.scratch())),
          of_all(static_cast<Total*>(gpu.mailbox())),
          finished(gpu.finished_blocks()) {}

    // Every thread hands in its own. Every merge has a fixed place, so the result is repeatable.
    template <int threads>
    __device__ void hand_in(Total total) const {
        __shared__ alignas(Total) unsigned char storage[threads * sizeof(Total)];
        Total* shared = reinterpret_cast<Total*>(storage);
        for (bool is_of_all = gridDim.x == 1;; is_of_all = true) {
            shared[threadIdx.x] = total;
            for (unsigned half = threads / 2; half > 0; half /= 2) {
                __syncthreads();
                if (threadIdx.x < half) shared[threadIdx.x].merge(shared[threadIdx.x + half]);
            }
            if (threadIdx.x == 0) *(is_of_all ? of_all : of_blocks + blockIdx.x) = shared[0];
            if (is_of_all || gridDim.x > few) return;
            __threadfence();
            if (!__syncthreads_or(threadIdx.x == 0 && atomicInc(finished, gridDim.x - 1) == gridDim.x - 1))
                return;
            __threadfence();
            total = {};
            for (unsigned block = threadIdx.x; block < gridDim.x; block += threads)
                total.merge(of_blocks[block]);
        }
    }

    Total *of_blocks, *of_all;
    unsigned* finished;
};

template <class Total, class Body>
__global__ void __launch_bounds__(block_threads)
    reduce_kernel(Index count, Body body, BlockTotals<Total> totals) {
    Total total;
    for (std::int64_t i = thread_number(); i < count; i += gridDim.x * block_threads)
        body(static_cast<Index>(i), total);
    totals.template hand_in<block_threads>(total);
}

template <class Total>
struct MergeTotals {
    const Total* totals;
    __device__ void operator()(Index i, Total& total) const { total.merge(totals[i]); }
};

// Waits for the total of what that many blocks have handed in.
template <class Total>
Total merge_blocks(Context& gpu, int blocks) {
    static_assert(sizeof(Total) <= Context::mailbox_bytes);
    const BlockTotals<Total> totals(gpu);
    if (blocks > totals.few)
        launch(gpu, 1, reduce_kernel<Total, MergeTotals<Total>>, blocks, MergeTotals<Total>{totals.of_blocks},
               totals);
    gpu.wait();
    return blocks > 0 ? *totals.of_all : Total{};
}

template <class Total, class Body>
Total reduce(Context& gpu, Index count, const Body& body) {
    constexpr int room = Context::scratch_bytes / sizeof(Total);
    const int blocks = std::min({blocks_for(count), resident_blocks(gpu, reduce_kernel<Total, Body>), room});
    launch(gpu, blocks, reduce_kernel<Total, Body>, count, body, BlockTotals<Total>(gpu));
    return merge_blocks<Total>(gpu, blocks);
}

}  // namespace krylith::cuda
