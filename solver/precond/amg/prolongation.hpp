#pragma once

#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// Chooses coarse points across all ranks and interpolates from them; the result has no columns if there
// are none. With nodes of several unknowns, all of a node's unknowns share its points and weights.
// A coupling is strong from `strength_threshold` times its row's strongest. A small coarse level goes to
// fewer ranks. Collective.
template <class T>
DistributedMatrix<T> prolongation(const DistributedMatrix<T>& A, int node_size, double strength_threshold);

}  // namespace krylith
