#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "kernels/csr.hpp"
#include "kernels/multivector.hpp"

namespace krylith {

// y = scale A x + add. `add` may be null, or y itself. With a `weight`, which only our own kernels
// take, y = x + weight (scale A x + add): a Jacobi sweep. On one CPU thread y may then be x, and later rows
// see the new values of earlier ones.
template <class T>
struct ProductTerms {
    const T* x = nullptr;
    T* y = nullptr;
    T scale = 1;
    const T* add = nullptr;
    const T* weight = nullptr;

    KRYLITH_PORTABLE void store(Index row, T sum) const { store(row, sum, add ? add[row] : 0); }
    // For a caller that has read add[row] already.
    KRYLITH_PORTABLE void store(Index row, T sum, T added) const {
        const T result = add ? scale * sum + added : scale * sum;
        y[row] = weight ? x[row] + weight[row] * result : result;
    }
};

// The same for several vectors, which share the scale and the weight. `add` may hold none.
template <class T>
struct MultiProductTerms {
    MultiVector<const T> x;
    MultiVector<T> y;
    T scale = 1;
    MultiVector<const T> add;
    const T* weight = nullptr;

    static MultiProductTerms of(const ProductTerms<T>& one) {
        // Products take their lengths from the matrix.
        return {std::span(one.x, one.x), std::span(one.y, one.y), one.scale, std::span(one.add, one.add),
                one.weight};
    }
    KRYLITH_PORTABLE int count() const { return x.count(); }
    KRYLITH_PORTABLE ProductTerms<T> operator[](int k) const {
        return {x.data(k), y.data(k), scale, add.data(k), weight};
    }
};

enum class ProductKernel { fastest, own, cusparse };

namespace cpu {
// Sliced ELL: the first entries of 8 rows side by side, then their second, and so on, padded with zeros. The
// rows' sums are then independent chains in one loop, with no branch at the end of each.
template <class T>
struct SlicedRows {
    Index rows = 0;
    Array<Index> slice_start, lowest_column;
    // Columns less their slice's lowest, in 16 bits if all fit.
    std::variant<Array<std::uint16_t>, Array<Index>> offsets;
    Array<T> value;
};
// Without the rows that `skip`, which may be null, marks; the others' columns ascend. Empty if padding would
// double it.
template <class T>
std::optional<SlicedRows<T>> sliced_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip);
template <class T>
void multiply_rows(const Device& device, const SlicedRows<T>& A, const std::uint8_t* skip,
                   const MultiProductTerms<T>& terms);
}  // namespace cpu

namespace cuda {
template <class T>
class CusparseProduct {
public:
    CusparseProduct(const Device& device, CsrView<T> A, Index owned_columns, Index halo_columns);
    // The halo's values lie `stride` apart.
    void multiply(const ProductTerms<T>& terms, const T* halo, int stride);

private:
    Device device_;
    Index rows_, owned_columns_, halo_columns_;
    Array<T> joined_;  // x and the halo side by side, since cuSPARSE takes one vector
    Array<char> workspace_;
    std::shared_ptr<void> matrix_, x_, y_;
};

// Columns in 16 bits: a page of 4096 columns, out of the 16 that each slice of 32 rows lists, and a place in
// that page. A slice that reaches more pages has -1 as its first, and uses the matrix's own columns.
inline constexpr int page_bits = 12, slice_pages = 16;
struct PagedColumns {
    Array<Index> pages;
    Array<std::uint16_t> codes;
    Index paged_entries = 0;
};
PagedColumns paged_columns(const Device& device, Index rows, Index entries, const Index* row_start,
                           const Index* column);
}  // namespace cuda

// A product in two halves, so that the halo can travel during the first. Columns from `owned_columns`
// on belong to the halo. Rows are in global column order, so the halo's entries lie at their ends. Our own
// kernels round each term and add them in the order stored, so a row's sum is the same on either device and
// in either half.
template <class T>
class SparseProduct {
public:
    SparseProduct(const Device& device, CsrView<T> A, Index owned_columns, Index halo_columns,
                  ProductKernel kernel = ProductKernel::fastest);

    void interior(const ProductTerms<T>& terms) const;
    void boundary(const ProductTerms<T>& terms, const T* halo) const;
    // Chooses the kernel for several vectors.
    void prepare_for_several();
    // Each vector gets the bits that it gets alone. Their halos are interleaved.
    void interior_all(const MultiProductTerms<T>& terms) const;
    void boundary_all(const MultiProductTerms<T>& terms, const T* halo) const;

    // Whether the rows are too long for a GPU kernel that gives each to a few threads.
    bool uses_cusparse() const { return cusparse_ != nullptr; }

    // Where it pays, these two build a quicker format, at the cost of a few products. pack() makes a GPU's
    // 16-bit columns. freeze() also makes the CPU's sliced ELL copy, so A's values must not change after it.
    void pack();
    void freeze();
    // As pack(), at no cost: shares what another product with the same pattern has packed.
    template <class U>
    void pack_like(const SparseProduct<U>& other) {
        paged_ = other.paged_;
        has_only_short_rows_ = other.has_only_short_rows_;
    }

private:
    template <class>
    friend class SparseProduct;

    Device device_;
    CsrView<T> A_;
    Index owned_columns_;
    Array<std::uint8_t> needs_halo_;  // empty if no row does
    Array<Index> boundary_rows_;
    std::shared_ptr<cuda::CusparseProduct<T>> cusparse_;
    std::shared_ptr<const cuda::PagedColumns> paged_;
    bool has_only_short_rows_ = false;  // if known
    std::optional<bool>
        has_straggler_;  // a row that one thread would still be loading when the rest are done
    std::optional<cpu::SlicedRows<T>> sliced_;
};

// The rows that `skip`, which may be null, does not mark.
namespace cpu {
template <class T>
void multiply_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip,
                   const MultiProductTerms<T>& terms);
}
namespace cuda {
template <class T>
void multiply_rows(const Device& device, CsrView<T> A, const PagedColumns* paged, Index owned_columns,
                   const std::uint8_t* skip, const ProductTerms<T>& terms);
template <class T>
void multiply_rows_of_all(const Device& device, CsrView<T> A, const PagedColumns* paged, Index owned_columns,
                          const std::uint8_t* skip, const MultiProductTerms<T>& terms);
// In one launch too, but each vector has warps of its own, which share the matrix only through the cache.
template <class T>
void multiply_rows_of_each(const Device& device, CsrView<T> A, const PagedColumns* paged, Index owned_columns,
                           const std::uint8_t* skip, const MultiProductTerms<T>& terms);
// For a matrix with no longer row than this, as multigrid's interpolation is.
inline constexpr int longest_short_row = 4;
template <class T>
void multiply_short_rows(const Device& device, CsrView<T> A, const std::uint8_t* skip,
                         const ProductTerms<T>& terms);
}  // namespace cuda

}  // namespace krylith
