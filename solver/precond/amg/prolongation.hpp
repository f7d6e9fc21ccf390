#pragma once

#include "kernels/portable/coarsening.hpp"
#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// Chooses coarse points across all ranks and interpolates from them; the result has no columns if there
// are none. With nodes of several unknowns, all of a node's unknowns share its points and weights.
// A small coarse level goes to fewer ranks. Collective.
template <class T>
DistributedMatrix<T> prolongation(const DistributedMatrix<T>& A, int node_size, StrengthRule rule);

// For unknowns whose scales differ, so that smooth error is not constant. A few sweeps on A v = 0 show what
// it is like instead, and interpolation keeps that. The coarse unknowns are its multiples.
template <class T>
DistributedMatrix<T> prolongation_for_uneven(DistributedMatrix<T>& A, StrengthRule rule);

}  // namespace krylith
