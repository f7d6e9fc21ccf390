#pragma once

#include <optional>

#include "solver/krylov/restarts.hpp"

namespace krylith {

// Estimates |x - exact solution| / |x| by solving loosely for what the residual, and the rounding of A
// and b to double precision, do to x. Empty if that solve fails within `max_iters`.
std::optional<double> estimate_error(DistributedMatrix<double>& A, std::span<const double> b,
                                     std::span<const double> x, const Cycles& cycles, int max_iters);

}  // namespace krylith
