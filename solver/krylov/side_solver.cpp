#include "solver/krylov/side_solver.hpp"

#include "solver/stages.hpp"

namespace krylith {

Halt SideSolver::solve(const Equations& equations, std::span<double> x, double tolerance) const {
    Stopping stopping({.rtol = 0, .atol = tolerance, .backward_tol = 0, .max_iters = max_iters}, 1);
    if (impatient) stopping.begin_attempt({.patience = max_iters});
    const Monitor monitor = [&](const Progress&) { return may_go_on(stage); };
    std::vector<double> history;
    Recorder recorder(monitor, 1, history);
    Array<double> spare(A.device(), x.size());
    run_cycles({equations, x, spare, stopping, recorder}, corrector);
    if (stopping.halt().reason == Status::interrupted) run_stage(A.comm(), stage);
    return stopping.halt();
}

}  // namespace krylith
