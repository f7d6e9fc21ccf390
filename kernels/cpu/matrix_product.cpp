#include "kernels/matrix_product.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/cpu/threads.hpp"

// Gustavson's method: each thread marks, in an array as long as a row of B, the columns that a row has met.
namespace krylith::cpu {
namespace {

Array<Index> unmarked(const Device& device, Index rows, Index columns) {
    Array<Index> marks(device, std::size_t(columns) * parts_for(device, rows));
    std::ranges::fill(marks, -1);
    return marks;
}

// A short list is sorted soonest by counting, which has no branch to mispredict. `met` has room to spare.
KRYLITH_VECTORISED void sort_into(Index* met, Index length, Index* sorted) {
    constexpr Index lanes = 16;
    if (length > 16 * lanes) {
        std::sort(met, met + length);
        std::copy_n(met, length, sorted);
        return;
    }
    for (Index first = 0; first < length; first += lanes) {
        std::array<Index, lanes> ranks{};
        for (Index other = 0; other < length; ++other) {
#pragma omp simd
            for (Index k = 0; k < lanes; ++k) ranks[k] += met[other] < met[first + k] ? 1 : 0;
        }
        for (Index k = 0; k < std::min(lanes, length - first); ++k) sorted[ranks[k]] = met[first + k];
    }
}

// visit(p, q) for the terms of row i.
template <class T, class Visit>
void for_each_term(const CsrView<T> A, const CsrView<T> B, Index i, const Visit visit) {
    for (std::size_t p = A.row_start[i], end = A.row_start[i + 1]; p < end; ++p)
        for (std::size_t q = B.row_start[A.column[p]], last = B.row_start[A.column[p] + 1]; q < last; ++q)
            visit(p, q);
}

}  // namespace

template <class T>
void count_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns, Index* lengths) {
    Array<Index> marks = unmarked(device, A.rows, columns);
    in_parts(device, A.rows, [&, A, B](int part, Index begin, Index end) {
        Index* last_row = marks.data() + std::size_t(columns) * part;
        for (Index i = begin; i < end; ++i) {
            Index length = 0;
            for_each_term(A, B, i, [&, column = B.column](std::size_t, std::size_t q) {
                length += std::exchange(last_row[column[q]], i) != i ? 1 : 0;
            });
            lengths[i] = length;
            // One such row spoils the product, and the rest could take very long.
            if (length > longest_product_row) return void(std::fill(lengths + i, lengths + end, length));
        }
    });
}

template <class T>
void fill_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns, Csr<T>& C) {
    struct Place {
        Index last_row;
        T sum;
    };
    Array<Place> all_places(device, std::size_t(columns) * parts_for(device, A.rows));
    in_parts(device, A.rows, [&, A, B](int part, Index begin, Index end) {
        Place* places = all_places.data() + std::size_t(columns) * part;
        std::fill_n(places, columns, Place{-1, 0});
        std::array<Index, longest_product_row + 1> met{};
        for (Index i = begin; i < end; ++i) {
            std::size_t length = 0;
            for_each_term(
                A, B, i,
                [&, left = A.value, right = B.value, column = B.column](std::size_t p, std::size_t q) {
                    Place& place =
                        places[met[length] = column[q]];  // kept only if new, which spares a branch
                    length += std::exchange(place.last_row, i) != i ? 1 : 0;
                    place.sum += left[p] * right[q];
                });
            Index* column = C.column.data() + C.row_start.data()[i];
            T* value = C.value.data() + C.row_start.data()[i];
            sort_into(met.data(), static_cast<Index>(length), column);
            for (std::size_t k = 0; k < length; ++k) value[k] = std::exchange(places[column[k]].sum, 0);
        }
    });
}

template void count_product(const Device&, CsrView<float>, CsrView<float>, Index, Index*);
template void count_product(const Device&, CsrView<double>, CsrView<double>, Index, Index*);
template void fill_product(const Device&, CsrView<float>, CsrView<float>, Index, Csr<float>&);
template void fill_product(const Device&, CsrView<double>, CsrView<double>, Index, Csr<double>&);

}  // namespace krylith::cpu
