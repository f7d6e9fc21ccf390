#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/tuned_kernels.hpp"
#include "kernels/sparse_product.hpp"

namespace krylith::cuda {
namespace {

constexpr int entries_per_lane = 8;
constexpr int chunk_entries = entries_per_lane * warp_threads;

// A warp takes up to 32 rows. It reads their entries as one run, with full-width loads whatever the row
// lengths, and leaves the terms in shared memory, where each lane adds up its own row.
// Moves 12 bytes an entry and 20 a row in double precision, straight from CSR.
template <class T>
__global__ void __launch_bounds__(block_threads)
    multiply_kernel(CsrView<T> A, int warp_rows, Index owned_columns, const std::uint8_t* skip,
                    ProductTerms<T> terms) {
    __shared__ T block_terms[block_warps][chunk_entries];
    T* term = block_terms[warp_number()];
    const Index first = (blockIdx.x * block_warps + warp_number()) * warp_rows,
                last = min(first + warp_rows, A.rows);
    const Index row = first + lane_number();
    const Index begin = __ldg(A.row_start + min(row, last)), end = __ldg(A.row_start + min(row + 1, last));
    const Index warp_end = __shfl_sync(whole_warp, end, warp_threads - 1);

    T sum = 0;
    for (Index chunk = __shfl_sync(whole_warp, begin, 0); chunk < warp_end; chunk += chunk_entries) {
        Index column[entries_per_lane];
        T value[entries_per_lane];
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            const Index p = chunk + k * warp_threads + lane_number();
            column[k] = p < warp_end ? __ldcs(A.column + p) : owned_columns;
            value[k] = p < warp_end ? __ldcs(A.value + p) : 0;
        }
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k)
            value[k] *= column[k] < owned_columns ? __ldg(terms.x + column[k]) : 0;
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) term[k * warp_threads + lane_number()] = value[k];
        __syncwarp();
        for (Index p = max(begin - chunk, 0); p < min(end - chunk, chunk_entries); ++p) sum += term[p];
        __syncwarp();
    }
    if (row < last && (skip == nullptr || skip[row] == 0)) terms.store(row, sum);
}

}  // namespace

template <class T>
void multiply_rows(const Device& device, CsrView<T> A, Index owned_columns, const std::uint8_t* skip,
                   const ProductTerms<T>& terms) {
    Context& gpu = device.context();
    // A small matrix is spread over more warps, until each has one chunk or the GPU is full.
    const int resident_warps = resident_blocks(gpu, multiply_kernel<T>) * block_warps;
    const auto rows_in_a_chunk =
        static_cast<int>(0.9 * chunk_entries * A.rows / std::max({A.entries, A.rows, 1}));
    const int warp_rows = std::clamp(std::max(rows_in_a_chunk, A.rows / resident_warps), 1, warp_threads);
    launch(gpu, divide_up(A.rows, warp_rows * block_warps), multiply_kernel<T>, A, warp_rows, owned_columns,
           skip, terms);
}

template void multiply_rows(const Device&, CsrView<float>, Index, const std::uint8_t*,
                            const ProductTerms<float>&);
template void multiply_rows(const Device&, CsrView<double>, Index, const std::uint8_t*,
                            const ProductTerms<double>&);

std::vector<TunedKernel> product_kernels() {
    return {{"matvec", reinterpret_cast<const void*>(multiply_kernel<double>)}};
}

}  // namespace krylith::cuda
