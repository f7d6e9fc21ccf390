#pragma once

#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// The dense inverse of a small matrix, worked out on the root's host. For a singular one, it solves any
// system that has a solution. Collective.
template <class T>
DistributedMatrix<T> dense_inverse(const DistributedMatrix<T>& A);

}  // namespace krylith
