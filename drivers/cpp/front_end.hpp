#pragma once

#include <functional>
#include <optional>

#include <krylith/krylith.hpp>

#include "solver/comm/placement.hpp"
#include "solver/linear_solver.hpp"

namespace krylith {

// What the project's own program and Python module add to a Solver. None of it is in the library's interface.
struct FrontEnd {
    static FrontEnd& of(Solver& solver);
    // Once the matrix is set.
    static LinearSolver& core_of(Solver& solver);
    // Replaces all the solver's options.
    static void configure(Solver& solver, const Settings& options);

    // y = M x, or with M's adjoint, on the caller's arrays, whose sizes are right.
    static void precondition(Solver& solver, std::span<const double> x, std::span<double> y, bool adjoint);

    // For set_matrix.
    std::optional<Communicator>
        comm;  // in place of a duplicate of the layout's, so that errors reach all ranks
    std::function<ChosenDevice(Demand)> choose_device;  // then ranks are not gathered
    bool reads_environment = true;
    bool is_complex = false;  // then each value of the matrix and the vectors is two doubles

    // For solve.
    std::optional<Transpose> transpose;  // in place of the option
    // A monitor that is told which right-hand side it sees, and so lets several be solved together.
    std::function<bool(int column, const Progress&)> watch;
    // Asked between right-hand sides. True, on any rank, leaves the rest untried.
    std::function<bool()> is_stopping;
    // If set, right-hand sides are solved one at a time, with these before and after each.
    std::function<void(int column, SolveTerms&)> before_column;
    std::function<void(int column, Result&)> after_column;
};

}  // namespace krylith
