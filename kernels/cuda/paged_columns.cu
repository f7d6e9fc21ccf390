#include "kernels/cuda/parallel.cuh"
#include "kernels/sparse_product.hpp"
#include "kernels/totals.hpp"

namespace krylith::cuda {
namespace {

constexpr int entries_per_lane = 8;
constexpr int chunk_entries = entries_per_lane * warp_threads;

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

}  // namespace krylith::cuda
