#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "kernels/cpu/threads.hpp"
#include "kernels/scan.hpp"
#include "kernels/sparse_product.hpp"

namespace krylith::cpu {
namespace {

constexpr Index slice_rows = 8;

// work(begin, end) for runs of slices. Threads take the rows that they take of any vector, give or take a
// slice.
template <class Work>
void in_slices(const Device& device, Index rows, const Work& work) {
    in_parts(device, rows, [&](int, Index begin, Index end) {
        work(divide_up(begin, slice_rows), divide_up(end, slice_rows));
    });
}

// Rows past the last, and skipped ones, are empty.
template <class T>
std::span<const Index> columns_of(const CsrView<T>& A, const std::uint8_t* skip, Index i) {
    if (i >= A.rows || (skip != nullptr && skip[i] != 0)) return {};
    return {A.column + A.row_start[i], A.column + A.row_start[i + 1]};
}

template <class T, class Offset>
void fill_slice(const CsrView<T>& A, const std::uint8_t* skip, Index slice, SlicedRows<T>& sliced,
                Offset* offsets) {
    const Index* start = sliced.slice_start.data() + slice;
    const Index lowest = sliced.lowest_column.data()[slice];
    const std::size_t first = std::size_t{slice_rows} * start[0],
                      places = std::size_t{slice_rows} * (start[1] - start[0]);
    Offset* offset = offsets + first;
    T* value = sliced.value.data() + first;
    std::fill_n(offset, places, 0);
    std::fill_n(value, places, 0);
    for (Index r = 0, i = slice * slice_rows; r < slice_rows; ++r, ++i) {
        const std::span<const Index> columns = columns_of(A, skip, i);
        for (std::size_t k = 0; k < columns.size(); ++k) {
            offset[k * slice_rows + r] = static_cast<Offset>(columns[k] - lowest);
            value[k * slice_rows + r] = A.value[A.row_start[i] + k];
        }
    }
}

template <class T, class Offset>
KRYLITH_VECTORISED void multiply_slices(const SlicedRows<T>& A, const Offset* offset,
                                        const std::uint8_t* skip, const ProductTerms<T> terms, Index begin,
                                        Index end) {
    constexpr std::size_t ahead = 2048 / sizeof(T);
    const Index *start = A.slice_start.data(), *lowest = A.lowest_column.data();
    const T* value = A.value.data();
    for (Index slice = begin; slice < end; ++slice) {
        const T* x = terms.x + lowest[slice];
        std::array<T, slice_rows> sums{}, gathered{};
        for (std::size_t p = std::size_t{slice_rows} * start[slice];
             p < std::size_t{slice_rows} * start[slice + 1]; p += slice_rows) {
            __builtin_prefetch(value + p + ahead);
            __builtin_prefetch(offset + p + ahead);
            for (Index r = 0; r < slice_rows; ++r) gathered[r] = x[offset[p + r]];
#pragma omp simd
            for (Index r = 0; r < slice_rows; ++r) sums[r] += value[p + r] * gathered[r];
        }
        const Index first = slice * slice_rows, rows = std::min(slice_rows, A.rows - first);
        if (rows == slice_rows &&
            (skip == nullptr ||
             std::memcmp(skip + first, std::array<std::uint8_t, slice_rows>{}.data(), slice_rows) == 0)) {
#pragma omp simd
            for (Index r = 0; r < slice_rows; ++r) terms.store(first + r, sums[r]);
        } else {
            for (Index r = 0; r < rows; ++r)
                if (skip == nullptr || skip[first + r] == 0) terms.store(first + r, sums[r]);
        }
    }
}

}  // namespace

template <class T>
std::optional<SlicedRows<T>> sliced_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip) {
    const std::size_t slices = divide_up(A.rows, slice_rows);
    SlicedRows<T> sliced{A.rows, Array<Index>(device, slices + 1), Array<Index>(device, slices)};
    std::atomic<bool> far_apart = false;
    in_slices(device, A.rows, [&](Index begin, Index end) {
        for (Index slice = begin; slice < end; ++slice) {
            Index width = 0, lowest = INT32_MAX, highest = 0;
            for (Index r = 0; r < slice_rows; ++r) {
                const std::span<const Index> columns = columns_of(A, skip, slice * slice_rows + r);
                if (columns.empty()) continue;
                width = std::max(width, static_cast<Index>(columns.size()));
                lowest = std::min(lowest, columns.front());
                highest = std::max(highest, columns.back());
            }
            sliced.slice_start.data()[slice] = width;
            sliced.lowest_column.data()[slice] = std::min(lowest, highest);
            if (highest - lowest > UINT16_MAX && !far_apart) far_apart = true;
        }
    });
    const std::size_t places = std::size_t{slice_rows} * counts_to_offsets(device, sliced.slice_start);
    if (places > 2 * std::size_t(A.entries)) return {};

    sliced.value = Array<T>(device, places);
    const auto fill = [&](auto offsets) {
        in_slices(device, A.rows, [&](Index begin, Index end) {
            for (Index slice = begin; slice < end; ++slice)
                fill_slice(A, skip, slice, sliced, offsets.data());
        });
        sliced.offsets = std::move(offsets);
    };
    if (far_apart)
        fill(Array<Index>(device, places));
    else
        fill(Array<std::uint16_t>(device, places));
    return sliced;
}

template <class T>
void multiply_rows(const Device& device, const SlicedRows<T>& A, const std::uint8_t* skip,
                   const MultiProductTerms<T>& terms) {
    const auto multiply = [&](const auto& offsets, Index begin, Index end) {
        // A tile's entries stay in the cache for the later vectors.
        const Index tile = terms.count() == 1 ? end - begin : 128;
        for (Index first = begin; first < end; first += tile)
            for (int k = 0; k < terms.count(); ++k)
                multiply_slices(A, offsets.data(), skip, terms[k], first, std::min(first + tile, end));
    };
    in_slices(device, A.rows, [&](Index begin, Index end) {
        std::visit([&](const auto& offsets) { multiply(offsets, begin, end); }, A.offsets);
    });
}

template std::optional<SlicedRows<float>> sliced_rows(const Device&, CsrView<float>, const std::uint8_t*);
template std::optional<SlicedRows<double>> sliced_rows(const Device&, CsrView<double>, const std::uint8_t*);
template void multiply_rows(const Device&, const SlicedRows<float>&, const std::uint8_t*,
                            const MultiProductTerms<float>&);
template void multiply_rows(const Device&, const SlicedRows<double>&, const std::uint8_t*,
                            const MultiProductTerms<double>&);

}  // namespace krylith::cpu
