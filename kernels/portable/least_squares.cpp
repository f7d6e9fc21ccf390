#include "kernels/portable/least_squares.hpp"

#include <utility>

#include "kernels/portable/arnoldi.hpp"
#include "kernels/portable/parallel.hpp"

namespace krylith {
namespace {

KRYLITH_PORTABLE void wait_for_lanes() {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
}

struct Step : ArnoldiStep {
    KRYLITH_PORTABLE void operator()(int lane, int) const {
        if (lane != 0) return;
        if (j == 0 || *stop == 0) reports[j] = take();
        *end_request() = 0;
    }
};

// Back-substitution, by columns.
struct Solve : LeastSquares::Arrays {
    int columns;
    bool flexible;

    KRYLITH_PORTABLE void operator()(int lane, int lanes) const {
        for (int k = lane; k < columns; k += lanes) weights[k] = 0;
        for (int k = columns - 1; k >= 0; --k) {
            const double *h = hessenberg + triangle(k), *w = mix + triangle(k);
            const double y = rhs[k] / h[k];
            for (int i = lane; i <= k; i += lanes) {
                if (i < k) rhs[i] -= y * h[i];
                weights[i] += !flexible ? y * w[i] : i == k ? y : 0;
            }
            wait_for_lanes();
        }
    }
};

#ifdef __CUDACC__
// The work is a long chain of dependent loads, which shared memory answers ten times sooner.
template <class Body>
__global__ void __launch_bounds__(cuda::block_threads) scalar_kernel(Body body, int staged) {
    extern __shared__ double near[];
    double* far = body.first();
    for (int k = threadIdx.x; k < staged; k += cuda::block_threads) near[k] = far[k];
    __syncthreads();
    if (staged > 0) body.move_to(near);
    body(threadIdx.x, cuda::block_threads);
    __syncthreads();
    for (int k = threadIdx.x; k < staged; k += cuda::block_threads) far[k] = near[k];
}
#endif

// body(lane, lanes), by one block of a GPU or one thread of the CPU.
template <class Body>
void run([[maybe_unused]] const Device& device, const Body& body) {
#ifdef __CUDACC__
    const int staged = body.count <= 4096 ? static_cast<int>(body.count) : 0;
    if (device.is_gpu())
        return cuda::launch(device.context(), {1, cuda::block_threads, staged * sizeof(double)},
                            scalar_kernel<Body>, body, staged);
#endif
    body(0, 1);
}

}  // namespace

LeastSquares::LeastSquares(const Device& device, int restart, double rounding)
    : device_(device), stop_(device, 1), reports_(device, restart, Memory::pinned) {
    const std::size_t line = restart + 1;
    numbers_ = zeros<double>(device, 2 * triangle(restart) + 10 * line + 2);
    double* unused = numbers_.data();
    const auto take = [&](std::size_t count) { return std::exchange(unused, unused + count); };
    arrays_ = {.dots = take(4 * line + 1) + 1,
               .coefficients = take(2 * line),
               .hessenberg = take(triangle(restart)),
               .mix = take(triangle(restart)),
               .cosine = take(line),
               .sine = take(line),
               .rhs = take(line),
               .weights = take(line),
               .next_scale = take(1),
               .count = numbers_.size(),
               .stop = stop_.data(),
               .reports = reports_.data(),
               .rounding = rounding,
               .parts = device.is_reproducible() ? 2 : 1};
    for (int k = 0; k <= most_steps_ahead; ++k) markers_.emplace_back(device);
}

void LeastSquares::step(int j, int steps, double target) {
    run(device_, Step{{arrays_, j, steps, target}});
    markers_[j % markers_.size()].place();
}

StepReport LeastSquares::report(int j) const {
    markers_[j % markers_.size()].wait();
    return reports_.data()[j];
}

const double* LeastSquares::solve(int columns, bool flexible) {
    run(device_, Solve{arrays_, columns, flexible});
    return arrays_.weights;
}

}  // namespace krylith
