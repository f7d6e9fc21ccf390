#pragma once

#include "solver/matrix/diagonal.hpp"

// Cheap tests of whether a matrix suits CG.
namespace krylith {

// Whether it is symmetric to about ten digits. Costs two products. Collective.
bool seems_symmetric(DistributedMatrix<double>& A);
// As well as that, no entry outweighs its row's and column's diagonals, and constants are no null vector.
// Only CG itself can tell more.
bool seems_definite(DistributedMatrix<double>& A, const Diagonal& diagonal);
// Throws an input error unless it seems symmetric.
void require_symmetric(DistributedMatrix<double>& A);

}  // namespace krylith
