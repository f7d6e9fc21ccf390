#include "kernels/cuda/launch.cuh"
#include "kernels/sparse_product.hpp"

// Products of several vectors in which a thread takes a row. Neighbouring rows mostly have neighbouring
// columns, so a warp's loads from each vector fall into few cache lines.
namespace krylith::cuda {
namespace {

// One row's sums for `width` vectors from `first` on. Those past the last repeat it, and are not stored.
template <class T, int width>
class RowOfVectors {
public:
    __device__ RowOfVectors(const MultiProductTerms<T>& terms, int first) : terms_(terms), first_(first) {
#pragma unroll
        for (int k = 0; k < width; ++k) x_[k] = terms.x.data(min(first + k, terms.count() - 1));
    }

    // In order, with the loads for `batch` entries in flight together.
    template <int batch>
    __device__ void add_entries(const Index* __restrict__ columns, const T* __restrict__ values, Index begin,
                                Index end) {
        for (Index p = begin; p < end; p += batch) {
            Index column[batch];
            T value[batch], found[batch][width];
#pragma unroll
            for (int e = 0; e < batch; ++e) {
                column[e] = p + e < end ? columns[p + e] : -1;
                value[e] = p + e < end ? values[p + e] : 0;
            }
#pragma unroll
            for (int e = 0; e < batch; ++e)
#pragma unroll
                for (int k = 0; k < width; ++k) found[e][k] = column[e] >= 0 ? __ldg(x_[k] + column[e]) : 0;
#pragma unroll
            for (int e = 0; e < batch; ++e)
#pragma unroll
                for (int k = 0; k < width; ++k) sum_[k] += value[e] * found[e][k];
        }
    }

    // As ProductTerms::store, but with every load before the first store, which might otherwise change it.
    __device__ void store(Index row) const {
        const bool adds = terms_.add.count() > 0;
        T added[width] = {}, own[width] = {}, weight = 0;
        if (adds) {
#pragma unroll
            for (int k = 0; k < width; ++k)
                if (first_ + k < terms_.count()) added[k] = terms_.add.data(first_ + k)[row];
        }
        if (terms_.weight) {
            weight = __ldg(terms_.weight + row);
#pragma unroll
            for (int k = 0; k < width; ++k) own[k] = __ldg(x_[k] + row);
        }
#pragma unroll
        for (int k = 0; k < width; ++k) {
            const T product = adds ? terms_.scale * sum_[k] + added[k] : terms_.scale * sum_[k];
            if (first_ + k < terms_.count())
                terms_.y.data(first_ + k)[row] = terms_.weight ? own[k] + weight * product : product;
        }
    }

private:
    const MultiProductTerms<T>& terms_;
    int first_;
    const T* x_[width];
    T sum_[width] = {};
};

// For short rows, whose entries a warp finds in a few cache lines. About 16 loads a thread are in flight.
template <class T, int width>
__global__ void __launch_bounds__(block_threads, sizeof(T) == sizeof(float) ? 6 : 4)
    direct_rows_kernel(CsrView<T> A, const std::uint8_t* skip,
                       const __grid_constant__ MultiProductTerms<T> terms) {
    const Index row = thread_number();
    if (row >= A.rows || (skip != nullptr && skip[row] != 0)) return;
    RowOfVectors<T, width> sums(terms, 0);
    sums.template add_entries<16 / width>(A.column, A.value, __ldg(A.row_start + row),
                                          __ldg(A.row_start + row + 1));
    sums.store(row);
}

constexpr int staged_rows = block_threads / 2, staged_width = most_vectors / 2;

// For longer rows. A block copies its rows' entries into shared memory, and each half of its threads takes
// half of the vectors.
template <class T>
__global__ void __launch_bounds__(block_threads, sizeof(T) == sizeof(float) ? 4 : 3)
    staged_rows_kernel(CsrView<T> A, const std::uint8_t* skip,
                       const __grid_constant__ MultiProductTerms<T> terms) {
    constexpr int per_thread = sizeof(T) == sizeof(float) ? 16 : 14,
                  chunk_entries = per_thread * block_threads;
    __shared__ Index columns[chunk_entries];
    __shared__ T values[chunk_entries];
    const Index first = blockIdx.x * staged_rows, row = first + threadIdx.x % staged_rows;
    const int first_vector = threadIdx.x / staged_rows * staged_width;
    const bool has_work = row < A.rows && first_vector < terms.count() && (skip == nullptr || skip[row] == 0);
    const Index begin = has_work ? __ldg(A.row_start + row) : 0,
                end = has_work ? __ldg(A.row_start + row + 1) : 0;
    const Index block_begin = __ldg(A.row_start + first),
                block_end = __ldg(A.row_start + min(first + staged_rows, A.rows));

    RowOfVectors<T, staged_width> sums(terms, first_vector);
    for (Index chunk = block_begin; chunk < block_end; chunk += chunk_entries) {
        if (chunk > block_begin) __syncthreads();
        Index column[per_thread];
        T value[per_thread];
#pragma unroll
        for (int e = 0; e < per_thread; ++e) {
            const Index p = chunk + e * block_threads + threadIdx.x;
            column[e] = p < block_end ? __ldcs(A.column + p) : 0;
            value[e] = p < block_end ? __ldcs(A.value + p) : 0;
        }
#pragma unroll
        for (int e = 0; e < per_thread; ++e) {
            columns[e * block_threads + threadIdx.x] = column[e];
            values[e * block_threads + threadIdx.x] = value[e];
        }
        __syncthreads();
        sums.template add_entries<4>(columns, values, max(begin - chunk, 0), min(end - chunk, chunk_entries));
    }
    if (has_work) sums.store(row);
}

}  // namespace

template <class T>
void multiply_rows_of_all(const Device& device, CsrView<T> A, const PagedColumns* paged, Index owned_columns,
                          const std::uint8_t* skip, const MultiProductTerms<T>& terms) {
    const int count = terms.count();
    if (A.entries <= 7.0 * A.rows)
        launch(device.context(), blocks_for(A.rows),
               count <= 2   ? direct_rows_kernel<T, 2>
               : count <= 4 ? direct_rows_kernel<T, 4>
                            : direct_rows_kernel<T, most_vectors>,
               A, skip, terms);
    else if (count > 2 && A.rows >= 10'000)
        launch(device.context(), divide_up(A.rows, staged_rows), staged_rows_kernel<T>, A, skip, terms);
    else  // most of the staged kernel's threads, or of the GPU, would be idle
        multiply_rows_of_each(device, A, paged, owned_columns, skip, terms);
}

template void multiply_rows_of_all(const Device&, CsrView<float>, const PagedColumns*, Index,
                                   const std::uint8_t*, const MultiProductTerms<float>&);
template void multiply_rows_of_all(const Device&, CsrView<double>, const PagedColumns*, Index,
                                   const std::uint8_t*, const MultiProductTerms<double>&);

}  // namespace krylith::cuda
