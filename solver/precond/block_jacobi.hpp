#pragma once

#include <memory>

#include "solver/precond/preconditioner.hpp"

namespace krylith {

// The inverse of the diagonal blocks. With blocks of 1 it is Jacobi's. Collective.
std::unique_ptr<Preconditioner<double>> make_block_jacobi(const DistributedMatrix<double>& A, int block_size);

}  // namespace krylith
