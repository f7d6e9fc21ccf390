#pragma once

#include <optional>

#include "kernels/csr.hpp"

namespace krylith {

// The longest row that a product of sparse matrices may have: what one warp's shared memory holds.
inline constexpr Index longest_product_row = 3072;

// A B with sorted rows, where B has `columns` columns. Empty if a row would be too long. Each entry's terms
// are added in the order of A's row, so both back ends give the same bits.
// A GPU finds the row offsets first, and leaves them in `offsets`, to serve again for the same patterns.
template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns,
                                     Array<Index>& offsets);

namespace cpu {
template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns);
}
namespace cuda {
// Each row's length, or any number over the limit for one that is too long.
template <class T>
void count_product(const Device& device, CsrView<T> A, CsrView<T> B, Index* lengths);
template <class T>
void fill_product(const Device& device, CsrView<T> A, CsrView<T> B, Csr<T>& C);
}  // namespace cuda

}  // namespace krylith
