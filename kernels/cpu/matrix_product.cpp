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

}  // namespace

template <class T>
void count_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns, Index* lengths) {
    Array<Index> marks = unmarked(device, A.rows, columns);
    in_parts(device, A.rows, [&, A, B](int part, Index begin, Index end) {
        Index* last_row = marks.data() + std::size_t(columns) * part;
        for (Index i = begin; i < end; ++i) {
            Index length = 0;
            for (Index p = A.row_start[i]; p < A.row_start[i + 1] && length <= longest_product_row; ++p)
                for (Index q = B.row_start[A.column[p]], last = B.row_start[A.column[p] + 1]; q < last; ++q) {
                    length += last_row[B.column[q]] != i ? 1 : 0;
                    last_row[B.column[q]] = i;
                }
            lengths[i] = length;
        }
    });
}

template <class T>
void fill_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns, Csr<T>& C) {
    Array<Index> marks = unmarked(device, A.rows, columns);
    Array<T> all_sums = zeros<T>(device, marks.size());
    in_parts(device, A.rows, [&, A, B](int part, Index begin, Index end) {
        Index* last_row = marks.data() + std::size_t(columns) * part;
        T* sums = all_sums.data() + std::size_t(columns) * part;
        std::array<Index, longest_product_row + 1> met{};
        for (Index i = begin; i < end; ++i) {
            Index length = 0;
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
                const T factor = A.value[p];
                for (Index q = B.row_start[A.column[p]], last = B.row_start[A.column[p] + 1]; q < last; ++q) {
                    const Index j = met[length] = B.column[q];  // kept only if new, which spares a branch
                    length += last_row[j] != i ? 1 : 0;
                    last_row[j] = i;
                    sums[j] += factor * B.value[q];
                }
            }
            std::sort(met.begin(), met.begin() + length);
            for (Index k = 0, place = C.row_start.data()[i]; k < length; ++k, ++place) {
                C.column.data()[place] = met[k];
                C.value.data()[place] = std::exchange(sums[met[k]], 0);
            }
        }
    });
}

template void count_product(const Device&, CsrView<float>, CsrView<float>, Index, Index*);
template void count_product(const Device&, CsrView<double>, CsrView<double>, Index, Index*);
template void fill_product(const Device&, CsrView<float>, CsrView<float>, Index, Csr<float>&);
template void fill_product(const Device&, CsrView<double>, CsrView<double>, Index, Csr<double>&);

}  // namespace krylith::cpu
