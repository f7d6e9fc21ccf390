#pragma once

#include "kernels/csr.hpp"

namespace krylith {

template <class T>
Index count_rows_longer_than(const Device& device, CsrView<T> A, Index length);

// A with global columns, and with only the diagonal entry of each row that is longer than `length`.
Csr<double, GlobalIndex> cut_rows_longer_than(const Device& device, CsrView<double> A, SplitNumbers columns,
                                              Index length);

}  // namespace krylith
