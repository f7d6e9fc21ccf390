#pragma once

#include "kernels/csr.hpp"
#include "kernels/portable/parallel.hpp"
#ifdef __CUDACC__
#include "kernels/cuda/staging.cuh"
#endif

// for_each, for bodies that go through whole rows. They read A through the view that they are
// given, which holds their own rows' entries and may hold no others.
namespace krylith {

template <class Body>
struct WritingNoRow {
    Body body;
    template <class T>
    KRYLITH_PORTABLE void operator()(Index k, CsrView<T> A, Index*, T*) const {
        body(k, A);
    }
};

template <class T, class Column, class Body>
void for_each_rows(const Device& device, CsrView<T> A, int rows_each, Csr<T, Column>& result,
                   const Body& body) {
#ifdef __CUDACC__
    if (device.is_gpu())
        return cuda::for_each_rows(
            device.context(), A, rows_each,
            cuda::RowsOut<T, Column>{result.row_start.data(), result.column.data(), result.value.data()},
            result.entries(), body);
#endif
    cpu::in_parts(
        device, A.rows / rows_each,
        [&, column = result.column.data(), value = result.value.data()](int, Index begin, Index end) {
            for (Index k = begin; k < end; ++k) body(k, A, column, value);
        });
}

// body(k, A) for each group k of `rows_each` rows. The form above has body(k, A, column, value), which also
// fills all of row k of a result whose offsets are known.
template <class T, class Body>
void for_each_rows(const Device& device, CsrView<T> A, int rows_each, const Body& body) {
    Csr<T> none;
    for_each_rows(device, A, rows_each, none, WritingNoRow<Body>{body});
}

}  // namespace krylith
