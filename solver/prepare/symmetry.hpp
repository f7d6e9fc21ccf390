#pragma once

#include <vector>

#include "kernels/portable/symmetry.hpp"
#include "solver/prepare/matching.hpp"

namespace krylith {

// For a whole symmetric matrix with equilibrating scales: gives each unknown with a small diagonal the
// strongest neighbour that is still free. An unknown that has none names itself.
std::vector<Index> greedy_partners(const Device& device, CsrView<double> A, std::span<const double> scale);

// What a symmetric matrix can take from its matching, and stay symmetric (Duff and Pralet, 2005).
struct SymmetricMatching {
    std::vector<double> scale;    // of rows and columns alike, which leaves no entry over 1
    std::vector<Index> partners;  // for 2 by 2 pivots; an unknown that has none names itself
};
SymmetricMatching symmetrised(const Matching& matching, const HostMatrix& A);

}  // namespace krylith
