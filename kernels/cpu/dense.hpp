#pragma once

#include <cstddef>

#include "kernels/types.hpp"

// The dense arithmetic of a direct solver. It is our own, since a BLAS library would bring its own threads
// into the caller's process, and bits that depend on them.
namespace krylith::cpu {

// A view of a dense matrix, stored by columns or by rows.
template <class T>
struct DenseView {
    T* data = nullptr;
    Index rows = 0, columns = 0;
    std::ptrdiff_t column_step = 0, row_step = 1;

    T& operator()(Index i, Index j) const { return data[i * row_step + j * column_step]; }
    T* column(Index j) const { return data + j * column_step; }
    DenseView block(Index first_row, Index first_column, Index some_rows, Index some_columns) const {
        return {data + first_row * row_step + first_column * column_step, some_rows, some_columns,
                column_step, row_step};
    }
    DenseView transposed() const { return {data, columns, rows, row_step, column_step}; }
};

enum class Part { whole, lower };  // the second is on and below the diagonal, of a matrix stored by columns

// C -= A B^T. The bits do not depend on the threads.
template <class T>
void subtract_product(DenseView<T> C, DenseView<T> A, DenseView<T> B, int threads, Part part = Part::whole);

// X = X L^-T, where L is lower triangular, with ones in place of its diagonal.
template <class T>
void divide_by_transposed(DenseView<T> X, DenseView<T> L, int threads);

}  // namespace krylith::cpu
