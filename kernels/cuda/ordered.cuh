#pragma once

#include "kernels/array.hpp"
#include "kernels/cuda/launch.cuh"

namespace krylith::cuda {

// Runs tasks 0 to count - 1, each of which may need results of earlier ones, in one launch.
// task.start(k) gives a task's state, and task.advance(k, state) does what it can and says if it is done.
// Blocks draw tickets, so whatever a task waits for is already running. No task blocks, so neither can
// a warp whose lanes wait for each other. `ticket` starts with all bits set.
template <class Task>
__global__ void __launch_bounds__(block_threads) ordered_kernel(Index count, Task task, unsigned* ticket) {
    __shared__ unsigned drawn;
    for (;;) {
        if (threadIdx.x == 0) drawn = atomicAdd(ticket, 1) + 1;
        __syncthreads();
        if (drawn >= divide_up(count, block_threads)) return;
        const Index k = drawn * block_threads + threadIdx.x;
        bool done = k >= count;
        auto state = task.start(min(k, count - 1));
        while (__any_sync(whole_warp, !done))
            if (!done) done = task.advance(k, state);
        __syncthreads();
    }
}

// Tasks that wait take bandwidth from those that can run, so only about `at_once` are started.
template <class Task>
void run_ordered(Context& gpu, Index count, Index at_once, const Task& task, unsigned* ticket) {
    const int blocks =
        std::min({blocks_for(count), blocks_for(at_once), resident_blocks(gpu, ordered_kernel<Task>)});
    launch(gpu, blocks, ordered_kernel<Task>, count, task, ticket);
}

template <class Task>
void run_ordered(const Device& device, Index count, Index at_once, const Task& task) {
    Array<unsigned> ticket(device, 1);
    device.set_bytes(ticket.data(), 0xff, sizeof(unsigned));
    run_ordered(device.context(), count, at_once, task, ticket.data());
}

}  // namespace krylith::cuda
