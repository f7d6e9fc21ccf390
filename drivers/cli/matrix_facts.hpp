#pragma once

#include <optional>

#include "solver/matrix/system.hpp"

namespace krylith::cli {

// Of the magnitudes that are not zero; both 0 if there are none.
struct Range {
    double least = 0, most = 0;
};

// What only a square matrix has.
struct SquareFacts {
    // Of the entries off the diagonal, the share whose mirror image is stored; of the nonzero ones,
    // the share whose mirror image is equal.
    double structural_symmetry = 1, numerical_symmetry = 1;
    GlobalIndex zero_diagonals = 0;
    int block_size = 1;
    double solve_bytes = 0;  // with the default options
};

struct MatrixFacts {
    GlobalIndex rows = 0, columns = 0, entries = 0, stored_zeros = 0;
    Index shortest_row = 0, longest_row = 0;
    GlobalIndex empty_rows = 0, empty_columns = 0;  // with no value but zero
    Range magnitudes, row_maxima, column_maxima;
    std::optional<SquareFacts> square;
    bool is_complex = false;
};

// Rows must be sorted by column. Collective.
MatrixFacts examine(const Communicator& comm, const RowBlock& A, int threads);

}  // namespace krylith::cli
