#pragma once

#include "solver/krylov/side_solver.hpp"

namespace krylith {

// For a singular matrix. Cycles that aim below the least residual pile null vectors into x, until its
// rounding drowns the rest. This finds an x without them whose residual is near the least, or meets the
// tolerance. `swollen` is what the cycles left. Collective.
Array<double> approach_least_residual(const SideSolver& solver, const Equations& equations,
                                      std::span<const double> swollen, std::span<const double> null_vector,
                                      const Stopping& stopping);

}  // namespace krylith
