#pragma once

#include <span>

#include "solver/krylov/gmres.hpp"
#include "solver/krylov/stopping.hpp"
#include "solver/monitor.hpp"

namespace krylith {

// Runs cycles until `stopping` says no more, and checks each against A, x and b themselves.
// x ends as the best iterate; `spare` is a vector of workspace.
void run_cycles(DistributedMatrix<double>& A, std::span<const double> b, std::span<double> x,
                std::span<double> spare, Gmres<double>& gmres, Stopping& stopping, Recorder& recorder);

}  // namespace krylith
