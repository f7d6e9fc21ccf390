#pragma once

#include <optional>
#include <span>

#include "kernels/csr.hpp"

namespace krylith {

// The longest row that a product of sparse matrices may have: what one warp's shared memory holds.
inline constexpr Index longest_product_row = 3072;

// The row offsets of A B, where B has `columns` columns. Empty if a row would be too long.
template <class T>
std::optional<Array<Index>> product_offsets(const Device& device, CsrView<T> A, CsrView<T> B, Index columns);

// A B with sorted rows. The offsets depend on the patterns alone, so they serve for any values.
// Each entry's terms are added in the order of A's row, so both back ends give the same bits.
template <class T>
Csr<T> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns,
                      std::span<const Index> offsets);

// count_product gives each row's length, or any number over the limit for one that is too long.
namespace cpu {
template <class T>
void count_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns, Index* lengths);
template <class T>
void fill_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns, Csr<T>& C);
}  // namespace cpu
namespace cuda {
template <class T>
void count_product(const Device& device, CsrView<T> A, CsrView<T> B, Index* lengths);
template <class T>
void fill_product(const Device& device, CsrView<T> A, CsrView<T> B, Csr<T>& C);
}  // namespace cuda

}  // namespace krylith
