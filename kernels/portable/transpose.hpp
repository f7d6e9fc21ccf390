#pragma once

#include "kernels/csr.hpp"

namespace krylith {

// With sorted rows, whether or not A's are.
template <class T>
Csr<T> transpose(const Device& device, CsrView<T> A, Index columns);

// The first rows of A, with `offset` added to their columns, each merged with that row of B.
template <class T>
Csr<T, GlobalIndex> join_rows(const Device& device, CsrView<T> A, GlobalIndex offset,
                              CsrView<T, GlobalIndex> B);

}  // namespace krylith
