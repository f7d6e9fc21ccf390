#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

// Between global column numbers and a rank's own: first the columns that it owns, then its halo.
namespace krylith {

// The columns outside [first, end) that A uses, in order, on the host. A's rows are sorted.
template <class T, class Column>
std::vector<GlobalIndex> halo_columns(const Device& device, CsrView<T, Column> A, GlobalIndex first,
                                      GlobalIndex end);

// `halo` is what halo_columns gave, on the device. `local` may be `global` itself.
template <class Column>
void number_locally(const Device& device, std::span<const Column> global, GlobalIndex first, GlobalIndex end,
                    std::span<const GlobalIndex> halo, std::span<Index> local);

Array<GlobalIndex> number_globally(const Device& device, std::span<const Index> local, SplitNumbers numbers);

// result[p] = before + local[p] for a column that is owned, and else halo_place[local[p] - owned]. `result`
// may be `local` itself.
void number_in_order(const Device& device, std::span<const Index> local, Index owned, Index before,
                     std::span<const Index> halo_place, std::span<Index> result);

// Ones for the columns that hold a value other than zero.
Array<std::uint8_t> mark_used_columns(const Device& device, CsrView<double> A, Index columns);
// The zeros, counted from `first`, that are left once the places in `more` are marked too.
Occurrences find_unmarked(const Device& device, std::span<std::uint8_t> marks, std::span<const Index> more,
                          GlobalIndex first);

}  // namespace krylith
