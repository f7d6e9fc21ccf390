#include <algorithm>
#include <array>

#include "kernels/cpu/threads.hpp"
#include "kernels/scan.hpp"
#include "kernels/sparse_product.hpp"

namespace krylith::cpu {
namespace {

constexpr Index slice_rows = 16;

// Threads take the rows that they take of any vector, give or take a slice.
template <class Work>
void for_each_slice(const Device& device, Index rows, const Work& work) {
    in_parts(device, rows, [&](int, Index begin, Index end) {
        for (Index slice = divide_up(begin, slice_rows); slice < divide_up(end, slice_rows); ++slice)
            work(slice, slice * slice_rows, std::min(slice_rows, rows - slice * slice_rows));
    });
}

}  // namespace

template <class T>
std::optional<SlicedRows<T>> sliced_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip) {
    const auto length = [&](Index i) {
        return skip != nullptr && skip[i] != 0 ? 0 : A.row_start[i + 1] - A.row_start[i];
    };
    SlicedRows<T> sliced{A.rows, Array<Index>(device, divide_up(A.rows, slice_rows) + std::size_t{1})};
    Index* start = sliced.slice_start.data();
    for_each_slice(device, A.rows, [&](Index slice, Index first, Index rows) {
        start[slice] = 0;
        for (Index r = 0; r < rows; ++r) start[slice] = std::max(start[slice], length(first + r));
    });
    const std::size_t places = std::size_t{slice_rows} * counts_to_offsets(device, sliced.slice_start);
    if (places > 2 * std::size_t(A.entries)) return {};

    sliced.column = Array<Index>(device, places);
    sliced.value = Array<T>(device, places);
    for_each_slice(device, A.rows, [&](Index slice, Index first, Index rows) {
        const std::size_t width = start[slice + 1] - start[slice];
        Index* column = sliced.column.data() + std::size_t{slice_rows} * start[slice];
        T* value = sliced.value.data() + std::size_t{slice_rows} * start[slice];
        std::fill_n(column, slice_rows * width, 0);
        std::fill_n(value, slice_rows * width, 0);
        for (Index r = 0; r < rows; ++r)
            for (std::size_t k = 0, count = length(first + r), p = A.row_start[first + r]; k < count; ++k) {
                column[k * slice_rows + r] = A.column[p + k];
                value[k * slice_rows + r] = A.value[p + k];
            }
    });
    return sliced;
}

template <class T>
void multiply_rows(const Device& device, const SlicedRows<T>& A, const std::uint8_t* skip,
                   const ProductTerms<T>& terms) {
    constexpr std::size_t ahead = 2048 / sizeof(T);
    for_each_slice(device, A.rows,
                   [start = A.slice_start.data(), column = A.column.data(), value = A.value.data(), skip,
                    terms](Index slice, Index first, Index rows) {
                       std::array<T, slice_rows> sums{};
                       for (std::size_t p = std::size_t{slice_rows} * start[slice];
                            p < std::size_t{slice_rows} * start[slice + 1]; p += slice_rows) {
                           __builtin_prefetch(value + p + ahead);
                           __builtin_prefetch(column + p + ahead);
#pragma omp simd
                           for (Index r = 0; r < slice_rows; ++r)
                               sums[r] += value[p + r] * terms.x[column[p + r]];
                       }
                       if (skip == nullptr && rows == slice_rows) {
#pragma omp simd
                           for (Index r = 0; r < slice_rows; ++r) terms.store(first + r, sums[r]);
                       } else {
                           for (Index r = 0; r < rows; ++r)
                               if (skip == nullptr || skip[first + r] == 0) terms.store(first + r, sums[r]);
                       }
                   });
}

template std::optional<SlicedRows<float>> sliced_rows(const Device&, CsrView<float>, const std::uint8_t*);
template std::optional<SlicedRows<double>> sliced_rows(const Device&, CsrView<double>, const std::uint8_t*);
template void multiply_rows(const Device&, const SlicedRows<float>&, const std::uint8_t*,
                            const ProductTerms<float>&);
template void multiply_rows(const Device&, const SlicedRows<double>&, const std::uint8_t*,
                            const ProductTerms<double>&);

}  // namespace krylith::cpu
