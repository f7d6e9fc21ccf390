#pragma once

#include <span>

#include "solver/krylov/method.hpp"
#include "solver/krylov/stopping.hpp"
#include "solver/monitor.hpp"
#include "solver/prepare/working_system.hpp"

namespace krylith {

// What turns a residual into a correction.
struct Cycles {
    const WorkingSystem& system;
    KrylovMethod<double>& method;
    std::span<double> residual;  // workspace; the method's own if the system is as given
};

// Leaves b - A x in r.
Quality true_residual(DistributedMatrix<double>& A, std::span<const double> b, std::span<const double> x,
                      std::span<double> r);

// Runs cycles until `stopping` says no more, and checks each against A, x and b themselves.
// x ends as the best iterate; `spare` is a vector of workspace.
void run_cycles(DistributedMatrix<double>& A, std::span<const double> b, std::span<double> x,
                std::span<double> spare, const Cycles& cycles, Stopping& stopping, Recorder& recorder);

}  // namespace krylith
