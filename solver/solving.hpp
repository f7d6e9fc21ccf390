#pragma once

#include <string>

#include "solver/ending.hpp"
#include "solver/ladder.hpp"
#include "solver/linear_solver.hpp"

namespace krylith {

// What a solver keeps from one solve to the next.
struct LinearSolver::State {
    State(CheckedMatrix checked, Options chosen);

    // A failure halfway leaves an attempt that no rank can use.
    template <class Work>
    auto changing_ladder(const Work& work) -> decltype(work()) {
        try {
            return A.matrix.comm().collectively(work);
        } catch (...) {
            ladder.reset();
            throw;
        }
    }

    Options options;
    Callbacks callbacks;
    std::string callback_failure;  // the first in this solve
    CheckedMatrix A;
    Ladder ladder;
    Equilibration equilibration;
    ErrorEstimator estimator;
    Array<double> spare;
    double unreported_setup_seconds = 0;
};

// One solve: climbs the ladder until the system is solved, found singular, or nothing stronger is left, and
// then judges the answer. Collective.
class LinearSolver::Solving {
public:
    // `rules` are the options for this solve. x holds the initial guess, and then the best iterate.
    Solving(State& state, const Options& rules, const Equations& equations, double b_norm,
            std::span<double> x, Recorder& recorder);

    void iterate();
    // Fills in all but the times.
    void judge(Result& result);

private:
    Attempt* next_attempt(bool first);
    bool suspects_singularity(const Attempt& attempt) const;
    void look_into_singularity(Attempt& attempt);
    bool recover(const SideSolver& solver, std::span<const double> null_vector);
    void estimate_error(Attempt& attempt);
    void weigh_rows_by_matrix();
    void look_for_culprit();
    bool is_known_singular() const;
    std::string failure_of(const std::function<void()>& work);
    void require_callbacks_ran() const;

    State& state_;
    DistributedMatrix<double>& A_;
    const Options& rules_;
    Equations equations_;
    std::span<double> x_;
    Recorder& recorder_;
    Stopping stopping_;
    Findings found_;
};

}  // namespace krylith
