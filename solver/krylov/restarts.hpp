#pragma once

#include <optional>
#include <span>

#include "solver/krylov/method.hpp"
#include "solver/krylov/stopping.hpp"
#include "solver/matrix/equilibration.hpp"
#include "solver/monitor.hpp"
#include "solver/prepare/working_system.hpp"

namespace krylith {

// What turns a residual into a correction.
struct Cycles {
    const WorkingSystem& system;
    KrylovMethod<double>& method;
    std::span<double> residual;  // workspace; the method's own if the system is as given
};

// What an answer is checked against.
struct Equations {
    Operator<double> A;
    std::span<const double> b;
    std::optional<std::span<const double>> weights;  // of the rows, in the norm of the residual
    const Equilibration* equilibration = nullptr;    // for the backward error

    double norm_of(std::span<const double> residual) const;
    // About eps (|A||x| + |b|) with random signs, and its norm. For a matrix, not a function.
    Array<double> rounding_noise(std::span<const double> x) const;
    double rounding_floor(std::span<const double> x) const { return norm_of(rounding_noise(x)); }
};

// Leaves b - A x in r. Whether x is at the floor is found out only if `stopping` wants a smaller residual.
Quality true_residual(const Equations& equations, std::span<const double> x, std::span<double> r,
                      const Stopping& stopping);

// Runs cycles until `stopping` says no more, and checks each against the equations themselves.
// x ends as the best iterate; `spare` is a vector of workspace.
void run_cycles(const Equations& equations, std::span<double> x, std::span<double> spare,
                const Cycles& cycles, Stopping& stopping, Recorder& recorder);

}  // namespace krylith
