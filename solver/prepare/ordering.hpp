#pragma once

#include <span>
#include <vector>

#include "solver/matrix/host_matrix.hpp"

// In an order, order[k] is the old number of new row and column k. Both look at the pattern of A + A^T.
namespace krylith {

// Approximate minimum degree, for little fill.
std::vector<Index> minimum_degree_order(const HostMatrix& A);

// Reverse Cuthill-McKee.
std::vector<Index> narrow_band_order(const HostMatrix& A);

}  // namespace krylith
