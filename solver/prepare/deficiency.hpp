#pragma once

#include <span>
#include <string>
#include <vector>

#include "solver/matrix/host_matrix.hpp"

namespace krylith {

inline constexpr Index unmatched = -1;

// Why a matrix is singular whatever the values of its nonzero entries: the coarse Dulmage-Mendelsohn
// sets, each sorted. They are the same for every maximum matching.
struct Deficiency {
    Index missing = 0;  // rows less structural rank
    // These rows have entries in these columns only, and outnumber them by `missing`.
    std::vector<Index> overdetermined_rows, overdetermined_columns;
    // These columns have entries in these rows only, and outnumber them by `missing`.
    std::vector<Index> underdetermined_rows, underdetermined_columns;
};

// From a maximum matching of A's nonzero entries.
Deficiency find_deficiency(const HostMatrix& A, std::span<const Index> column_of_row);

// In a modeller's terms, counting from 1. For `missing` > 0.
std::string describe(const Deficiency& deficiency);

}  // namespace krylith
