#pragma once

#include <span>

#include "kernels/csr.hpp"

// Matrices whose rows and columns come in nodes of `size` unknowns, and whose shares hold whole nodes.
// `column_of` gives the global number of each local column.
namespace krylith {

inline constexpr int largest_node = 32;

// The matrix of nodes, each entry the sum of a block. What a reaction moves within a node cancels in it.
template <class T>
Csr<T, GlobalIndex> sum_blocks(const Device& device, CsrView<T> matrix, SplitNumbers column_of, int size);

// A matrix of nodes as one of unknowns, each entry times the identity.
template <class T>
Csr<T, GlobalIndex> expand_to_unknowns(const Device& device, CsrView<T> A, SplitNumbers column_of, int size);

// A = transport + a block diagonal, where each block row of `transport` sums to zero.
template <class T>
struct SplitMatrix {
    Csr<T> transport;
    Array<T> blocks;  // entry c of row i is at c * rows + i
};
// Each row's blocks are multiplied by its `weight`.
template <class T>
SplitMatrix<T> split_off_blocks(const Device& device, CsrView<T> matrix, SplitNumbers column_of, int size,
                                const T* weight);

template <class T>
Csr<T> add_blocks(const Device& device, CsrView<T> transport, SplitNumbers column_of, int size,
                  const T* blocks);

namespace cuda {
// Leaves the rows' lengths in nodes.row_start; or, given their offsets there, fills them.
template <class T>
void sum_blocks(const Device& device, CsrView<T> matrix, SplitNumbers column_of, int size,
                Csr<T, GlobalIndex>& nodes, bool is_filling);
}  // namespace cuda

}  // namespace krylith
