#pragma once

#include <optional>

#include "kernels/csr.hpp"

namespace krylith {

// The longest row that a product of sparse matrices may have: what one warp's shared memory holds.
inline constexpr Index longest_product_row = 3072;

// Of the entries in a row. Sorting takes a fifth of a product's time.
enum class Order { by_column, any };

// A B, where B has `columns` columns. Empty if a row would be too long. Each entry's terms
// are added in the order of A's row, so both back ends give the same bits.
// A GPU leaves the row offsets in `offsets`, to serve again for the same patterns.
template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns,
                                     Array<Index>& offsets, Order order = Order::by_column);

namespace cpu {
template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Index columns,
                                     Order order = Order::by_column);
}
namespace cuda {
template <class T>
std::optional<Csr<T>> matrix_product(const Device& device, CsrView<T> A, CsrView<T> B, Order order);
// Given C's row offsets.
template <class T>
void fill_product(const Device& device, CsrView<T> A, CsrView<T> B, Order order, Csr<T>& C);
}  // namespace cuda

}  // namespace krylith
