#include <bit>

#include "kernels/cuda/launch.cuh"
#include "kernels/portable/nodes.hpp"

namespace krylith::cuda {
namespace {

// A node has `lanes` lanes, one for each of its rows. They go through its blocks together, and add in the
// order that the CPU does.
template <bool is_filling, class T>
__global__ void __launch_bounds__(block_threads)
    sum_blocks_kernel(CsrView<T> A, SplitNumbers column_of, int size, int lanes, Index* row_start,
                      GlobalIndex* column, T* value) {
    const Index node = blockIdx.x * (block_threads / lanes) + threadIdx.x / lanes;
    const int lane = threadIdx.x % lanes;
    const bool has_row = node < A.rows / size && lane < size;
    Index next = has_row ? A.row_start[node * size + lane] : 0;
    const Index last = has_row ? A.row_start[node * size + lane + 1] : 0;
    const auto head = [&] { return next < last ? column_of[__ldg(A.column + next)] : INT64_MAX; };
    Index place = is_filling && has_row ? row_start[node] : 0;
    for (GlobalIndex own = head(); __any_sync(whole_warp, own != INT64_MAX);) {
        GlobalIndex lowest = own;
        for (int apart = 1; apart < lanes; apart *= 2)
            lowest = min(lowest, __shfl_xor_sync(whole_warp, lowest, apart));
        const bool is_over = lowest == INT64_MAX;
        // A GPU divides 32-bit numbers far sooner.
        const GlobalIndex block = is_over               ? -1
                                  : lowest <= INT32_MAX ? static_cast<Index>(lowest) / size
                                                        : lowest / size;
        double of_row = 0, sum = 0;
        for (; own < (block + 1) * size; ++next, own = head())
            if (is_filling) of_row += __ldg(A.value + next);
        if (is_filling) {
            for (int r = 0; r < size; ++r) sum += __shfl_sync(whole_warp, of_row, r, lanes);
            if (lane == 0 && !is_over) {
                column[place] = block;
                value[place] = static_cast<T>(sum);
            }
        }
        place += is_over ? 0 : 1;
    }
    if (!is_filling && has_row && lane == 0) row_start[node] = place;
}

}  // namespace

template <class T>
void sum_blocks(const Device& device, CsrView<T> matrix, SplitNumbers column_of, int size,
                Csr<T, GlobalIndex>& nodes, bool is_filling) {
    static_assert(largest_node <= warp_threads);
    const auto lanes = static_cast<int>(std::bit_ceil(static_cast<unsigned>(size)));
    launch(device.context(), divide_up(nodes.rows(), block_threads / lanes),
           is_filling ? sum_blocks_kernel<true, T> : sum_blocks_kernel<false, T>, matrix, column_of, size,
           lanes, nodes.row_start.data(), nodes.column.data(), nodes.value.data());
}

template void sum_blocks(const Device&, CsrView<float>, SplitNumbers, int, Csr<float, GlobalIndex>&, bool);
template void sum_blocks(const Device&, CsrView<double>, SplitNumbers, int, Csr<double, GlobalIndex>&, bool);

}  // namespace krylith::cuda
