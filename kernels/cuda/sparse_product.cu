#include "kernels/cuda/parallel.cuh"
#include "kernels/cuda/tuned_kernels.hpp"
#include "kernels/sparse_product.hpp"
#include "kernels/totals.hpp"

namespace krylith::cuda {
namespace {

constexpr int entries_per_lane = 8;
constexpr int chunk_entries = entries_per_lane * warp_threads;
constexpr int page_bits = 12, slice_pages = 16;

struct PagedView {
    const Index* pages;
    const std::uint16_t* codes;
};

// A warp takes a slice, and its first lanes each hold one page.
__global__ void __launch_bounds__(block_threads)
    page_kernel(Index rows, const Index* row_start, const Index* columns, Index* pages,
                std::uint16_t* codes) {
    const Index slice = blockIdx.x * block_warps + warp_number(), first = slice * warp_threads;
    if (first >= rows) return;
    Index my_page = -1;
    int used = 0;
    const Index end = row_start[min(first + warp_threads, rows)];
    for (Index chunk = row_start[first]; chunk < end && used <= slice_pages; chunk += chunk_entries) {
        Index column[entries_per_lane];
        int slot[entries_per_lane];
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            column[k] = __ldcs(columns + min(chunk + k * warp_threads + lane_number(), end - 1));
            slot[k] = -1;
        }
        // Each page is offered in turn. Once the known ones have been, a column that is left gives the next.
        for (int s = 0; s <= slice_pages; ++s) {
            if (s == used) {
                Index left = -1;
#pragma unroll
                for (int k = 0; k < entries_per_lane; ++k) left = slot[k] < 0 ? column[k] : left;
                const unsigned waiting = __ballot_sync(whole_warp, left >= 0);
                if (waiting == 0) break;
                left = __shfl_sync(whole_warp, left, __ffs(waiting) - 1);
                if (lane_number() == used++) my_page = left >> page_bits;
            }
            const Index page = __shfl_sync(whole_warp, my_page, s);
#pragma unroll
            for (int k = 0; k < entries_per_lane; ++k) slot[k] = column[k] >> page_bits == page ? s : slot[k];
        }
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k)
            if (const Index p = chunk + k * warp_threads + lane_number(); p < end)
                codes[p] =
                    static_cast<std::uint16_t>(slot[k] * (1 << page_bits) + column[k] % (1 << page_bits));
    }
    if (lane_number() < slice_pages)
        pages[slice * slice_pages + lane_number()] = used <= slice_pages ? my_page : -1;
}

struct CountPaged {
    Index rows;
    const Index *row_start, *pages;
    __device__ void operator()(Index slice, Sum<Index>& entries) const {
        if (pages[slice * slice_pages] >= 0)
            entries.add(row_start[min((slice + 1) * warp_threads, rows)] - row_start[slice * warp_threads]);
    }
};

// A warp takes up to 32 rows. It reads their entries as one run, with full-width loads whatever the row
// lengths, and leaves the terms in shared memory, where each lane adds up its own row.
// Moves 12 bytes an entry and 20 a row in double precision, straight from CSR; paged, 10 and 22.
template <class T, bool may_be_paged>
__global__ void __launch_bounds__(block_threads)
    multiply_kernel(CsrView<T> A, PagedView paged, int warp_rows, Index owned_columns,
                    const std::uint8_t* skip, ProductTerms<T> terms) {
    __shared__ T block_terms[block_warps][chunk_entries];
    T* term = block_terms[warp_number()];
    const Index first = (blockIdx.x * block_warps + warp_number()) * warp_rows,
                last = min(first + warp_rows, A.rows);
    const Index row = first + lane_number();
    const Index begin = __ldg(A.row_start + min(row, last)), end = __ldg(A.row_start + min(row + 1, last));
    const Index warp_end = __shfl_sync(whole_warp, end, warp_threads - 1);
    const Index my_page =
        may_be_paged && first < A.rows
            ? __ldg(paged.pages + first / warp_threads * slice_pages + lane_number() % slice_pages)
            : -1;
    const bool is_paged = may_be_paged && __shfl_sync(whole_warp, my_page, 0) >= 0;

    T sum = 0;
    for (Index chunk = __shfl_sync(whole_warp, begin, 0); chunk < warp_end; chunk += chunk_entries) {
        Index column[entries_per_lane];
        T value[entries_per_lane];
#pragma unroll
        for (int k = 0; k < entries_per_lane; ++k) {
            const Index p = chunk + k * warp_threads + lane_number();
            value[k] = p < warp_end ? __ldcs(A.value + p) : 0;
        }
        if (is_paged) {
#pragma unroll
            for (int k = 0; k < entries_per_lane; ++k)  // past the end, any column will do
                column[k] = __ldcs(paged.codes + min(chunk + k * warp_threads + lane_number(), warp_end - 1));
#pragma unroll
            for (int k = 0; k < entries_per_lane; ++k)
                column[k] = __shfl_sync(whole_warp, my_page, column[k] >> page_bits) << page_bits |
                            (column[k] & ((1 << page_bits) - 1));
        } else {
#pragma unroll
            for (int k = 0; k < entries_per_lane; ++k) {
                const Index p = chunk + k * warp_threads + lane_number();
                column[k] = p < warp_end ? __ldcs(A.column + p) : owned_columns;
            }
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

PagedColumns paged_columns(const Device& device, Index rows, Index entries, const Index* row_start,
                           const Index* column) {
    const Index slices = divide_up(rows, warp_threads);
    PagedColumns paged{Array<Index>(device, std::size_t(slices) * slice_pages),
                       Array<std::uint16_t>(device, entries)};
    launch(device.context(), blocks_for(rows), page_kernel, rows, row_start, column, paged.pages.data(),
           paged.codes.data());
    paged.paged_entries =
        reduce<Sum<Index>>(device.context(), slices, CountPaged{rows, row_start, paged.pages.data()}).value;
    return paged;
}

template <class T>
void multiply_rows(const Device& device, CsrView<T> A, const PagedColumns* paged, Index owned_columns,
                   const std::uint8_t* skip, const ProductTerms<T>& terms) {
    Context& gpu = device.context();
    if (paged != nullptr)
        return launch(gpu, blocks_for(A.rows), multiply_kernel<T, true>, A,
                      PagedView{paged->pages.data(), paged->codes.data()}, warp_threads, owned_columns, skip,
                      terms);
    // A small matrix is spread over more warps, until each has one chunk or the GPU is full.
    const int resident_warps = resident_blocks(gpu, multiply_kernel<T, false>) * block_warps;
    const auto rows_in_a_chunk =
        static_cast<int>(0.9 * chunk_entries * A.rows / std::max({A.entries, A.rows, 1}));
    const int warp_rows = std::clamp(std::max(rows_in_a_chunk, A.rows / resident_warps), 1, warp_threads);
    launch(gpu, divide_up(A.rows, warp_rows * block_warps), multiply_kernel<T, false>, A, PagedView{},
           warp_rows, owned_columns, skip, terms);
}

template void multiply_rows(const Device&, CsrView<float>, const PagedColumns*, Index, const std::uint8_t*,
                            const ProductTerms<float>&);
template void multiply_rows(const Device&, CsrView<double>, const PagedColumns*, Index, const std::uint8_t*,
                            const ProductTerms<double>&);

std::vector<TunedKernel> product_kernels() {
    return {{"matvec", reinterpret_cast<const void*>(multiply_kernel<double, true>)}};
}

}  // namespace krylith::cuda
