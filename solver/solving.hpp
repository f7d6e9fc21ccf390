#pragma once

#include <string>

#include "solver/ending.hpp"
#include "solver/linear_solver.hpp"
#include "solver/solver_state.hpp"

namespace krylith {

// One right-hand side's solve: its iterate, the rule for stopping, and the evidence on its answer.
// Collective.
class Solving {
public:
    // `rules` are the options for this solve, and `spare` is workspace. The column's b_norm is known.
    Solving(SolverState& state, Orientation& orientation, const Settings& rules, const Column& column,
            const SolveTerms& terms, std::span<double> spare);
    Solving(const Solving&) = delete;
    Solving& operator=(const Solving&) = delete;

    // For cycles under the ladder's present attempt.
    Iterate begin_attempt(std::optional<int> most_iterations);
    bool has_begun() const { return has_begun_; }
    bool is_unfinished() const { return stopping_.is_unfinished(); }
    // After those cycles. True if the ladder should climb for it.
    bool end_attempt(Attempt& attempt);
    int iterations_of_attempt() const { return stopping_.iterations_of_attempt(); }
    // There is no attempt to go on with.
    void give_up(bool was_stopped);
    // Fills in all but the times.
    Result judge();

private:
    bool suspects_singularity() const;
    void look_into_singularity(Attempt& attempt);
    bool recover(const SideSolver& solver, std::span<const double> null_vector);
    void estimate_error(Attempt& attempt);
    void weigh_rows_by_matrix();
    void look_for_culprit();
    bool is_known_singular() const;
    std::string failure_of(const std::function<void()>& work);
    void require_callbacks_ran() const;

    SolverState& state_;
    Orientation& orientation_;
    DistributedMatrix<double>& A_;
    Equilibration& equilibration_;
    const Settings& rules_;
    Equations equations_;
    std::span<double> x_, spare_;
    Result result_;
    Recorder recorder_;
    Stopping stopping_;
    Findings found_;
    bool has_begun_ = false;
};

}  // namespace krylith
