#pragma once

#include <memory>

#include "solver/matrix/distributed_matrix.hpp"
#include "solver/precond/preconditioner.hpp"

namespace krylith {

// Classical algebraic multigrid, one V-cycle for each application, with the hierarchy in precision T.
// `largest` is the size of A's largest entry. Dense rows may be left out, unless `keep_symmetry`.
// Throws an input error if coarsening fails. Collective.
template <class T>
std::unique_ptr<Preconditioner<double>> make_multigrid(const DistributedMatrix<double>& A, double largest,
                                                       int block_size, bool keep_symmetry);

}  // namespace krylith
