#pragma once

#include <vector>

#include "solver/prepare/matching.hpp"

namespace krylith {

struct Symmetry {
    bool of_values =
        true;  // to within the rounding of an assembly, judged by the size of each entry's two rows
    double of_pattern = 1;  // the share of the nonzeros whose mirror image is one too
};
Symmetry symmetry_of(const HostMatrix& A);

// Scales that bring the largest entry of each row and column near 1, and are alike for a symmetric matrix
// (Ruiz, 2001).
struct Scales {
    std::vector<double> of_rows, of_columns;
};
Scales equilibrating_scales(const HostMatrix& A);

// For a symmetric matrix with those scales: gives each unknown with a small diagonal the strongest neighbour
// that is still free. An unknown that has none names itself.
std::vector<Index> greedy_partners(const HostMatrix& A, const std::vector<double>& scale);

// What a symmetric matrix can take from its matching, and stay symmetric (Duff and Pralet, 2005).
struct SymmetricMatching {
    std::vector<double> scale;    // of rows and columns alike, which leaves no entry over 1
    std::vector<Index> partners;  // for 2 by 2 pivots; an unknown that has none names itself
};
SymmetricMatching symmetrised(const Matching& matching, const HostMatrix& A);

}  // namespace krylith
