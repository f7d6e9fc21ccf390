#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/tuned_kernels.hpp"
#include "kernels/sparse_product.hpp"

namespace krylith::cuda {
namespace {

constexpr int narrow = 8, wide = 16;  // entries that a lane takes at a time

// Both null if the columns are not paged.
struct PagedView {
    const Index* pages = nullptr;
    const std::uint16_t* codes = nullptr;
};

// Adds term[begin] to term[end - 1] in order. Few lanes are busy here, so each reads a pack at a time.
template <class T>
__device__ void add_terms(const T* term, int begin, int end, T& sum) {
    constexpr int width = Pack<T>::width;
    const auto add_pack = [&](int first, int from, int to) {
        const Pack<T> pack = *reinterpret_cast<const Pack<T>*>(term + first);
#pragma unroll
        for (int e = 0; e < width; ++e)
            if (e >= from && e < to) sum += pack.at[e];
    };
    if (begin >= end) return;
    int p = begin & -width;
    add_pack(p, begin - p, end - p);
#pragma unroll 2
    for (p += width; p + width <= end; p += width) add_pack(p, 0, width);
    if (p < end) add_pack(p, 0, end - p);
}

template <class T, int per_lane>
constexpr int blocks_at_once = per_lane == wide             ? 4
                               : sizeof(T) == sizeof(float) ? 6
                                                            : 5;

// With several vectors, each has a row of the grid.
template <class T>
__device__ const ProductTerms<T>& own_terms(const ProductTerms<T>& terms) {
    return terms;
}
template <class T>
__device__ ProductTerms<T> own_terms(const MultiProductTerms<T>& terms) {
    return terms[blockIdx.y];
}

// A warp takes up to 32 rows. It reads their entries as one run, with full-width loads whatever the row
// lengths, and leaves the terms in shared memory, where each lane adds up its own row.
// Moves 12 bytes an entry and 20 a row in double precision, straight from CSR; paged, 10 and 22.
template <class T, int per_lane, class Terms = ProductTerms<T>>
__global__ void __launch_bounds__(block_threads, blocks_at_once<T, per_lane>)
    multiply_kernel(CsrView<T> A, PagedView paged, int warp_rows, Index owned_columns,
                    const std::uint8_t* skip, Terms all_terms) {
    const ProductTerms<T>& terms = own_terms(all_terms);
    constexpr int chunk_entries = per_lane * warp_threads;
    __shared__ alignas(Pack<T>) T block_terms[block_warps][chunk_entries];
    T* term = block_terms[warp_number()];
    const Index first = (blockIdx.x * block_warps + warp_number()) * warp_rows,
                last = min(first + warp_rows, A.rows);
    const Index row = first + lane_number();
    const Index begin = __ldg(A.row_start + min(row, last)), end = __ldg(A.row_start + min(row + 1, last));
    const Index my_page =
        paged.pages != nullptr && first < A.rows
            ? __ldg(paged.pages + first / warp_threads * slice_pages + lane_number() % slice_pages)
            : -1;
    const Index warp_begin = __shfl_sync(whole_warp, begin, 0),
                warp_end = __shfl_sync(whole_warp, end, warp_threads - 1);
    const bool is_paged = __shfl_sync(whole_warp, my_page, 0) >= 0;
    const Index page_start = max(my_page, 0) << page_bits;

    // The run starts early, so that no load straddles two cache lines. Outside it, any column will do.
    T sum = 0;
    for (Index chunk = warp_begin & -warp_threads; chunk < warp_end; chunk += chunk_entries) {
        const Index mine = chunk + lane_number(), left = warp_end - mine;
        Index column[per_lane];
        T value[per_lane];
#pragma unroll
        for (int k = 0; k < per_lane; ++k)
            value[k] = k * warp_threads < left ? __ldcs(A.value + mine + k * warp_threads) : 0;
        if (is_paged) {
#pragma unroll
            for (int k = 0; k < per_lane; ++k) {
                const bool in_run = k * warp_threads < left && (k > 0 || mine >= warp_begin);
                column[k] = in_run ? __ldcs(paged.codes + mine + k * warp_threads) : 0;
            }
#pragma unroll
            for (int k = 0; k < per_lane; ++k)
                column[k] = __shfl_sync(whole_warp, page_start, column[k] >> page_bits) |
                            (column[k] & ((1 << page_bits) - 1));
        } else {
#pragma unroll
            for (int k = 0; k < per_lane; ++k)
                column[k] =
                    k * warp_threads < left ? __ldcs(A.column + mine + k * warp_threads) : owned_columns;
        }
#pragma unroll
        for (int k = 0; k < per_lane; ++k)
            value[k] *= column[k] < owned_columns ? __ldg(terms.x + column[k]) : 0;
#pragma unroll
        for (int k = 0; k < per_lane; ++k) term[k * warp_threads + lane_number()] = value[k];
        __syncwarp();
        add_terms(term, max(begin - chunk, 0), min(end - chunk, chunk_entries), sum);
        __syncwarp();
    }
    if (row < last && (skip == nullptr || skip[row] == 0)) terms.store(row, sum);
}

// A thread takes a row. All that it reads is asked for as early as can be, since latency sets its pace.
template <class T>
__global__ void __launch_bounds__(block_threads)
    short_rows_kernel(CsrView<T> A, const std::uint8_t* skip, ProductTerms<T> terms) {
    const Index row = thread_number();
    if (row >= A.rows || (skip != nullptr && skip[row] != 0)) return;
    const Index begin = __ldg(A.row_start + row), length = __ldg(A.row_start + row + 1) - begin;
    const T added = terms.add ? terms.add[row] : 0;
    Index column[longest_short_row];
    T value[longest_short_row];
#pragma unroll
    for (int k = 0; k < longest_short_row; ++k) {
        column[k] = k < length ? __ldg(A.column + begin + k) : 0;
        value[k] = k < length ? __ldg(A.value + begin + k) : 0;
    }
#pragma unroll
    for (int k = 0; k < longest_short_row; ++k) value[k] *= k < length ? __ldg(terms.x + column[k]) : 0;
    T sum = 0;
#pragma unroll
    for (int k = 0; k < longest_short_row; ++k) sum += value[k];
    terms.store(row, sum, added);
}

template <int per_lane, class T, class Terms>
void launch_multiply(Context& gpu, CsrView<T> A, const PagedColumns* paged, Index owned_columns,
                     const std::uint8_t* skip, const Terms& terms, int vectors = 1) {
    // A small matrix is spread over more warps, until each has one chunk or the GPU is full. Warps with long
    // rows run long, so they come in several waves, of which only the last can leave the GPU half idle.
    const int enough_warps = resident_blocks(gpu, multiply_kernel<T, per_lane, Terms>) * block_warps *
                             (per_lane == wide ? 4 : 1) / vectors;
    const auto rows_in_a_chunk =
        static_cast<int>(0.9 * (per_lane - 1) * warp_threads * A.rows / std::max({A.entries, A.rows, 1}));
    const int warp_rows =
        paged ? warp_threads : std::clamp(std::max(rows_in_a_chunk, A.rows / enough_warps), 1, warp_threads);
    const PagedView view = paged ? PagedView{paged->pages.data(), paged->codes.data()} : PagedView{};
    launch(gpu, dim3(divide_up(A.rows, warp_rows * block_warps), vectors),
           multiply_kernel<T, per_lane, Terms>, A, view, warp_rows, owned_columns, skip, terms);
}

}  // namespace

template <class T>
void multiply_rows(const Device& device, CsrView<T> A, const PagedColumns* paged, Index owned_columns,
                   const std::uint8_t* skip, const ProductTerms<T>& terms) {
    // Longer chunks keep more lanes adding where rows are long. Doubles would need too many registers.
    if constexpr (std::is_same_v<T, float>) {
        if (A.entries >= 4'000'000 && A.entries / 22 >= A.rows)
            return launch_multiply<wide>(device.context(), A, paged, owned_columns, skip, terms);
    }
    launch_multiply<narrow>(device.context(), A, paged, owned_columns, skip, terms);
}

template <class T>
void multiply_rows_of_each(const Device& device, CsrView<T> A, const PagedColumns* paged, Index owned_columns,
                           const std::uint8_t* skip, const MultiProductTerms<T>& terms) {
    launch_multiply<narrow>(device.context(), A, paged, owned_columns, skip, terms, terms.count());
}

template <class T>
void multiply_short_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip,
                         const ProductTerms<T>& terms) {
    launch(device.context(), blocks_for(A.rows), short_rows_kernel<T>, A, skip, terms);
}

template void multiply_rows(const Device&, CsrView<float>, const PagedColumns*, Index, const std::uint8_t*,
                            const ProductTerms<float>&);
template void multiply_rows(const Device&, CsrView<double>, const PagedColumns*, Index, const std::uint8_t*,
                            const ProductTerms<double>&);
template void multiply_rows_of_each(const Device&, CsrView<float>, const PagedColumns*, Index,
                                    const std::uint8_t*, const MultiProductTerms<float>&);
template void multiply_rows_of_each(const Device&, CsrView<double>, const PagedColumns*, Index,
                                    const std::uint8_t*, const MultiProductTerms<double>&);
template void multiply_short_rows(const Device&, CsrView<float>, const std::uint8_t*,
                                  const ProductTerms<float>&);
template void multiply_short_rows(const Device&, CsrView<double>, const std::uint8_t*,
                                  const ProductTerms<double>&);

std::vector<TunedKernel> product_kernels() {
    return {{"matvec", reinterpret_cast<const void*>(multiply_kernel<double, narrow>)}};
}

}  // namespace krylith::cuda
