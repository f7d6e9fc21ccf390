#pragma once

#include <optional>

#include "kernels/csr.hpp"
#include "solver/matrix/system.hpp"

namespace krylith {

// Unknowns per cell or node, from the pattern; 1 if there are no blocks. Collective.
int detect_block_size(const Communicator& comm, const RowBlock& A);

// Throws an input error if it does not divide the rows.
int checked_block_size(GlobalIndex rows, int given);

// Detected from rows on a device, whose columns are global and sorted; or `given`, once it is checked.
template <class Column>
int block_size_of(const Communicator& comm, const Device& device, const Partition& rows,
                  CsrView<double, Column> A, std::optional<int> given);

// Splits rows by entry count without cutting a block, and returns the block size. Throws an input
// error if a given size does not divide the rows. Collective.
int split_between_blocks(const Communicator& comm, System& system, std::optional<int> block_size);

}  // namespace krylith
