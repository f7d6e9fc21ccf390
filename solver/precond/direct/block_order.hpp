#pragma once

#include <span>
#include <vector>

#include "kernels/csr.hpp"

namespace krylith {

// Rows that one thread eliminates: some whole diagonal blocks, a piece of a bordered block, or its border.
struct RowPart {
    Index begin = 0, end = 0;
    Index shared_begin = 0, shared_end = 0;  // the other columns that it reaches: the border, or the pieces

    bool is_piece() const { return shared_begin >= end && shared_end > shared_begin; }
    bool is_border() const { return shared_end <= begin && shared_end > shared_begin; }
};

// Lower block triangular form, with each diagonal block in minimum-degree order.
struct BlockOrder {
    std::vector<Index> rows, columns;  // the old number at each place
    std::vector<Index> block_start{0};
    std::vector<RowPart> parts;     // in order; only a border has to wait for others
    double entries = 0, flops = 0;  // of the blocks' factors, if the pivots stay on the diagonal
    bool has_zeros = false;         // among the matrix's stored entries

    // Makes each bordered block one part. False if there is none.
    bool join_pieces();
};

// A is on the host. Its zeros count as absent, and column j is paired with row row_of_column[j]. The result
// does not depend on the threads.
BlockOrder order_in_blocks(CsrView<double> A, std::vector<Index> row_of_column, int threads);

}  // namespace krylith
