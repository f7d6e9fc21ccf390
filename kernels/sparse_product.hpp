#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "kernels/csr.hpp"

namespace krylith {

// y = scale A x + add. `add` may be null, or y itself. With a `weight`, which only our own kernels
// take, y = x + weight (scale A x + add): a Jacobi sweep.
template <class T>
struct ProductTerms {
    const T* x = nullptr;
    T* y = nullptr;
    T scale = 1;
    const T* add = nullptr;
    const T* weight = nullptr;

    KRYLITH_PORTABLE void store(Index row, T sum) const {
        const T result = add ? scale * sum + add[row] : scale * sum;
        y[row] = weight ? x[row] + weight[row] * result : result;
    }
};

enum class ProductKernel { fastest, own, cusparse };

namespace cuda {
template <class T>
class CusparseProduct {
public:
    CusparseProduct(const Device& device, CsrView<T> A, Index owned_columns, Index halo_columns);
    void multiply(const ProductTerms<T>& terms, const T* halo);

private:
    Device device_;
    Index rows_, owned_columns_, halo_columns_;
    Array<T> joined_;  // x and the halo side by side, since cuSPARSE takes one vector
    Array<char> workspace_;
    std::shared_ptr<void> matrix_, x_, y_;
};

// Sliced ELL without its padding: slices of 32 rows, with 16-bit columns counted from a base for each entry
// number in the slice. A slice whose columns lie further apart keeps their upper halves too.
template <class T>
class SlicedProduct {
public:
    // Leaves out the rows that `skip`, which may be null, marks.
    SlicedProduct(const Device& device, CsrView<T> A, const std::uint8_t* skip);
    void multiply(const ProductTerms<T>& terms) const;

    struct View {
        Index rows;
        const Index* row_start;
        const std::uint8_t* skip;
        Index *first_base, *base;
        std::uint8_t* is_wide;
        std::uint16_t *low, *high;
        T* value;
    };

private:
    Device device_;
    Array<Index> first_bases_, bases_;
    Array<std::uint8_t> are_wide_;
    Array<std::uint16_t> low_, high_;
    Array<T> values_;
    View view_{};
};
}  // namespace cuda

// A product in two halves, so that the halo can travel during the first. Columns from `owned_columns`
// on belong to the halo. Our own kernels round each term and add them in the order stored, so a row's
// sum is the same on either device and in either half.
template <class T>
class SparseProduct {
public:
    SparseProduct(const Device& device, CsrView<T> A, Index owned_columns, Index halo_columns,
                  ProductKernel kernel = ProductKernel::fastest);

    void interior(const ProductTerms<T>& terms) const;
    void boundary(const ProductTerms<T>& terms, const T* halo) const;

    // Where it pays, makes a copy that is quicker to multiply by, for the cost of about three products.
    // A's values must not change afterwards.
    void pack();

private:
    Device device_;
    CsrView<T> A_;
    Index owned_columns_;
    Array<std::uint8_t> needs_halo_;  // empty if no row does
    Array<Index> boundary_rows_;
    std::shared_ptr<cuda::CusparseProduct<T>> cusparse_;
    std::shared_ptr<cuda::SlicedProduct<T>> sliced_;
};

// The rows that `skip`, which may be null, does not mark.
namespace cpu {
template <class T>
void multiply_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip,
                   const ProductTerms<T>& terms);
}
namespace cuda {
template <class T>
void multiply_rows(const Device& device, CsrView<T> A, Index owned_columns, const std::uint8_t* skip,
                   const ProductTerms<T>& terms);
}

}  // namespace krylith
