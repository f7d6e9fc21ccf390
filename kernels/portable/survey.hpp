#pragma once

#include <cstdint>
#include <span>

#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

// What is in a matrix. Its columns are global, and rows are reported by global number.
namespace krylith {

struct MatrixSurvey {
    // Rows that have one or more of these:
    Occurrences column_out_of_range, non_finite, unsorted;
    Occurrences empty, zero_diagonal;  // an explicit zero counts as absent
    Largest<double> largest;

    KRYLITH_PORTABLE void merge(const MatrixSurvey& other) {
        column_out_of_range.merge(other.column_out_of_range);
        non_finite.merge(other.non_finite);
        unsorted.merge(other.unsorted);
        empty.merge(other.empty);
        zero_diagonal.merge(other.zero_diagonal);
        largest.merge(other.largest);
    }
};

// Rows whose offsets do not rise from 0 to the entry count. The survey needs there to be none.
template <class Column>
Occurrences find_bad_offsets(const Device& device, CsrView<double, Column> A, GlobalIndex first_row);

template <class Column>
MatrixSurvey survey_matrix(const Device& device, CsrView<double, Column> matrix, GlobalIndex first_row,
                           GlobalIndex columns);
// The same for new values on a pattern that has passed, and whose columns are now local.
MatrixSurvey survey_values(const Device& device, CsrView<double> matrix, GlobalIndex first_row);

// One row, looked at as part of a block of some size.
struct BlockProbe {
    GlobalIndex row = 0;
    int block_size = 1;
};
struct BlockFinding {
    std::uint64_t blocks_touched = 0;  // a hash of the set of block columns
    std::uint64_t inside = 0;          // entries in the diagonal block
    std::uint64_t far = 0;             // those of them that are over a quarter of its size from the diagonal
};
// Probes of rows that A does not hold find nothing.
template <class Column>
void probe_blocks(const Device& device, CsrView<double, Column> A, GlobalIndex first_row,
                  std::span<const BlockProbe> probes, std::span<BlockFinding> findings);

}  // namespace krylith
