#include <cooperative_groups.h>

#include "kernels/cuda/launch.cuh"
#include "kernels/portable/arnoldi.hpp"
#include "kernels/whole_cycle.hpp"
#include "kernels/work_meter.hpp"

// Each multiprocessor keeps its rows of the basis in shared memory, and all work out the scalars for
// themselves. So a step needs only two barriers: one before the dots are added up, one before the next
// product.
namespace krylith::cuda {
namespace {

constexpr int cycle_threads = 512;

// Calls finish(item, sum) once for each item, with the sum of the part(item, lane) of `lanes` neighbouring
// lanes.
template <int lanes, class Part, class Finish>
__device__ void sum_in_teams(int items, const Part& part, const Finish& finish) {
    for (int first = 0; first < items; first += cycle_threads / lanes) {
        const int item = first + threadIdx.x / lanes, lane = threadIdx.x % lanes;
        double2 sum = item < items ? part(item, lane) : double2{};
        for (int distance = 1; distance < lanes; distance *= 2) {
            sum.x += __shfl_xor_sync(whole_warp, sum.x, distance);
            sum.y += __shfl_xor_sync(whole_warp, sum.y, distance);
        }
        if (item < items && lane == 0) finish(item, sum);
    }
    __syncthreads();
}

template <class T>
__global__ void __launch_bounds__(cycle_threads)
    cycle_kernel(WholeCycle<T> cycle, int block_rows, int steps, double target, double2* block_sums) {
    extern __shared__ double near[];
    __shared__ int stop;
    const CsrView<T>& A = cycle.A;
    const Index first = blockIdx.x * block_rows, rows = min(block_rows, A.rows - first);
    const BasisView<T> V{reinterpret_cast<T*>(near + cycle.scalars.count), std::size_t(block_rows), rows};
    ArnoldiStep step{cycle.scalars, 0, steps, target};
    step.move_to(near);
    step.stop = &stop;
    for (int k = threadIdx.x; k < step.count; k += cycle_threads) near[k] = 0;
    for (int r = threadIdx.x; r < rows; r += cycle_threads) V[0][r] = cycle.basis[0][first + r];

    for (int& j = step.j;; ++j) {
        T *w = V[j], *u = V[j + 1];
        sum_in_teams<4>(
            rows,
            [&](int r, int lane) {
                constexpr int at_once = 8;
                T sum = 0;
                const Index end = __ldg(A.row_start + first + r + 1);
                for (Index p = __ldg(A.row_start + first + r) + lane; p < end; p += 4 * at_once) {
                    T x[at_once];
#pragma unroll
                    for (int k = 0; k < at_once; ++k) {
                        const Index column = p + 4 * k < end ? __ldg(A.column + p + 4 * k) : -1;
                        x[k] = column < 0 ? 0
                                          : __ldcg(cycle.basis[j] + column) *
                                                (cycle.diagonal ? __ldg(cycle.diagonal + column) : 1);
                    }
#pragma unroll
                    for (int k = 0; k < at_once; ++k)
                        sum += p + 4 * k < end ? __ldg(A.value + p + 4 * k) * x[k] : 0;
                }
                return double2{sum, 0};
            },
            [&](int r, double2 sum) { u[r] = cycle.scale * static_cast<T>(sum.x); });

        sum_in_teams<16>(
            j + 2,
            [&](int i, int lane) {
                double2 sum{};
                for (int r = lane; r < rows; r += 16) sum = {sum.x + V[i][r] * w[r], sum.y + V[i][r] * u[r]};
                return sum;
            },
            [&](int i, double2 sum) { block_sums[i * gridDim.x + blockIdx.x] = sum; });
        cooperative_groups::this_grid().sync();

        sum_in_teams<16>(
            j + 2,
            [&](int i, int lane) {
                constexpr int at_once = 9;
                double2 sum{};
                for (unsigned block = lane; block < gridDim.x; block += 16 * at_once) {
                    double2 part[at_once];
#pragma unroll
                    for (int k = 0; k < at_once; ++k)
                        part[k] = block + 16 * k < gridDim.x
                                      ? __ldcg(block_sums + i * gridDim.x + block + 16 * k)
                                      : double2{};
#pragma unroll
                    for (int k = 0; k < at_once; ++k) sum = {sum.x + part[k].x, sum.y + part[k].y};
                }
                return sum;
            },
            [&](int i, double2 sum) { step.dots[2 * i] = sum.x, step.dots[2 * i + 1] = sum.y; });

        __shared__ StepReport reports[most_whole_cycle_steps];
        if (threadIdx.x == 0) reports[j] = step.take();
        __syncthreads();
        if (stop != 0) {
            if (blockIdx.x == 0 && threadIdx.x <= j) step.reports[threadIdx.x] = reports[threadIdx.x];
            break;
        }

        const double* c = step.coefficients;
        sum_in_teams<4>(
            rows,
            [&](int r, int lane) {
                double2 sum{};
                for (int i = lane; i < j; i += 4)
                    sum = {sum.x + c[2 * i] * V[i][r], sum.y + c[2 * i + 1] * V[i][r]};
                return sum;
            },
            [&](int r, double2 sum) {
                cycle.basis[j][first + r] = w[r] = static_cast<T>((w[r] - sum.x) * c[2 * j]);
                cycle.basis[j + 1][first + r] = u[r] =
                    static_cast<T>((u[r] - sum.y - c[2 * j + 1] * w[r]) * c[2 * j + 2]);
            });
        cooperative_groups::this_grid().sync();
    }
    for (int k = threadIdx.x; blockIdx.x == 0 && k < step.count; k += cycle_threads)
        cycle.scalars.first()[k] = near[k];
}

struct Shape {
    int block_rows, blocks;
    std::size_t shared_bytes;
};

template <class T>
Shape shape_of(const Context& gpu, const WholeCycle<T>& cycle) {
    // Fewer and fuller blocks make the barriers quicker. An odd length spreads the vectors over the banks.
    const int block_rows = std::max(127, divide_up(cycle.A.rows, gpu.multiprocessors())) | 1;
    return {block_rows, divide_up(cycle.A.rows, block_rows),
            sizeof(double) * cycle.scalars.count + sizeof(T) * (cycle.restart + 1) * block_rows};
}

}  // namespace

template <class T>
std::size_t WholeCycle<T>::workspace_needed(const Device& device) const {
    if (restart > most_whole_cycle_steps || A.entries / 64 > A.rows) return 0;
    const Shape shape = shape_of(device.context(), *this);
    int most_bytes = 0, can_cooperate = 0;
    check(
        cudaDeviceGetAttribute(&most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, Context::current_gpu()),
        "describe itself");
    check(cudaDeviceGetAttribute(&can_cooperate, cudaDevAttrCooperativeLaunch, Context::current_gpu()),
          "describe itself");
    most_bytes -= 2048;  // for its fixed arrays
    if (can_cooperate == 0 || shape.shared_bytes > std::size_t(most_bytes)) return 0;
    check(cudaFuncSetAttribute(cycle_kernel<T>, cudaFuncAttributeMaxDynamicSharedMemorySize, most_bytes),
          "load a kernel");
    return 2 * std::size_t(restart + 1) * shape.blocks;
}

template <class T>
void WholeCycle<T>::run(const Device& device, int steps, double target, double* workspace) const {
    Shape shape = shape_of(device.context(), *this);
    WholeCycle cycle = *this;
    void* arguments[] = {&cycle, &shape.block_rows, &steps, &target, &workspace};
    check(cudaLaunchCooperativeKernel(cycle_kernel<T>, shape.blocks, cycle_threads, arguments,
                                      shape.shared_bytes, device.context().stream()),
          "launch a kernel");
    device.wait();
    for (int j = 0; j < steps; ++j) {  // as the separate kernels would count it
        count_work(device, A.bytes() + sizeof(T) * (2.0 * j + 8) * A.rows,
                   2.0 * A.entries + (8.0 * j + 12) * A.rows);
        if (scalars.reports[j].end != CycleEnd::not_yet) break;
    }
}

template struct WholeCycle<float>;
template struct WholeCycle<double>;

}  // namespace krylith::cuda
