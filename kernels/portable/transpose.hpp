#pragma once

#include <optional>

#include "kernels/csr.hpp"

namespace krylith {

// With sorted rows. A row's time grows as the square of its length, so one over `longest` gives nothing.
template <class T>
std::optional<Csr<T>> transpose(const Device& device, CsrView<T> A, Index columns, Index longest);

// The first rows of A, with `offset` added to their columns, each merged with that row of B.
template <class T>
Csr<T, GlobalIndex> join_rows(const Device& device, CsrView<T> A, GlobalIndex offset,
                              CsrView<T, GlobalIndex> B);

}  // namespace krylith
