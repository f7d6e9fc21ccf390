#include "solver/ladder.hpp"

#include <utility>

#include "solver/errors.hpp"
#include "solver/krylov/cg.hpp"
#include "solver/prepare/preparation.hpp"
#include "solver/stages.hpp"

namespace krylith {

MatrixFacts facts_of(CheckedMatrix& A, const Settings& options) {
    const bool assesses = depends_on_diagonal(options) && !A.survey.zero_diagonal;
    return {A.matrix.rows().total(), A.matrix.total_entries(), A.block_size,
            assesses ? assess_diagonal(A.matrix) : Diagonal{}, is_gatherable(A.matrix, options)};
}

std::vector<Choice> Ladder::plan() {
    if (uses_callers()) return {{{"user"}, "it was given", options_.restart}};
    if (callbacks_.is_matrix_free(A_)) return choices_without_matrix(options_);
    const MatrixFacts facts = facts_of(A_, options_);
    diagonal_ = facts.diagonal;
    return choices_for(facts, options_);
}

Problem<double> Ladder::problem() const {
    Problem<double> problem{A_.matrix, options_, A_.block_size, A_.survey.largest.value, diagonal_};
    if (A_.fields) problem.fields = *A_.fields;
    problem.dimensions = A_.dimensions;
    problem.coordinates = A_.coordinates;
    return problem;
}

Attempt* Ladder::current(DistributedMatrix<double>* transposed) {
    const Stopwatch stopwatch;
    if (attempt_) {
        attempt_->prepare(transposed);
    } else {
        if (options_.method == Method::cg && !callbacks_.multiply) require_symmetric(A_.matrix);
        escalation_ = Escalation(plan(), options_.is_automatic());
        build(transposed);
    }
    seconds_ += stopwatch.seconds();
    return attempt_.get();
}

Attempt* Ladder::climb(int iterations, DistributedMatrix<double>* transposed) {
    if (reused() != Reuse::nothing) {
        if (reused() == Reuse::analysis || !refresh()) reset();
        return current(transposed);
    }
    const Stopwatch stopwatch;
    escalation_.note_stalled(iterations);
    attempt_.reset();
    build(transposed);
    seconds_ += stopwatch.seconds();
    return attempt_.get();
}

void Ladder::build(DistributedMatrix<double>* transposed) {
    const Communicator& comm = A_.matrix.comm();
    is_proven_ = false;
    while (!attempt_ && escalation_.current() != nullptr) {
        const Choice& choice = *escalation_.current();
        Built<double> built;
        try {
            comm.collectively([&] {
                built = uses_callers() ? Built<double>{callers_preconditioner(callbacks_.precondition)}
                                       : krylith::build(problem(), choice.description);
                if (!built.flaw.empty()) return;
                attempt_ =
                    std::make_unique<Attempt>(A_, std::move(built.M), choice.restart, options_, callbacks_);
                attempt_->prepare(transposed);
            });
        } catch (const Error& error) {
            attempt_.reset();
            if (stages_were_stopped(comm) || !escalation_.tolerates_error()) throw;
            built = {.flaw = error.what()};
        }
        escalation_.note_built(built.flaw, built.singularity);
    }
    A_.matrix.device().give_back_spare();  // the solver may live long
    refresh_policy_.note_analysed(attempt_ ? attempt_->refresh_cost() : 0);
    ++upheavals_;
}

void Ladder::update(Reuse reuse) {
    if (!attempt_) return;
    is_proven_ = false;
    reuse = refresh_policy_.choose(reuse);
    if (reuse == Reuse::preconditioner && !uses_callers() &&
        factory_of(escalation_.current()->method().method).multiplies_by_matrix)
        reuse = Reuse::analysis;
    if (reuse == Reuse::nothing || escalation_.singularity().is_found || !attempt_->follow_values())
        return reset();
    escalation_.note_new_values();
    if (reuse == Reuse::analysis && !refresh()) reset();
}

// False if the analysis does not serve the new values. Exact factors pivot for themselves.
bool Ladder::refresh() {
    const Stopwatch stopwatch;
    const bool serves = (is_exact() || escalation_.replan(plan())) && attempt_->refresh(problem());
    if (attempt_->has_new_pivots()) ++upheavals_;
    refresh_policy_.note_refreshed();
    seconds_ += stopwatch.seconds();
    return serves;
}

IterationLimit Ladder::limit(double digits) const {
    return {has_stronger() ? escalation_.current()->patience : std::nullopt,
            refresh_policy_.allowance(digits, options_.max_iters)};
}

bool Ladder::should_climb(const AttemptOutcome& outcome) {
    refresh_policy_.observe(outcome);
    // With nothing stronger there is nothing to find out.
    const bool has_solved = outcome.iterations > 0 && !outcome.has_failed && !outcome.is_unfinished;
    is_proven_ = is_proven_ || has_solved || !has_stronger();
    if (reused() != Reuse::nothing) return refresh_policy_.should_renew(outcome);
    return outcome.needs_help && escalation_.has_stronger();
}

void Ladder::describe(Result& result) const {
    escalation_.describe(attempt_ != nullptr, result);
    result.reused = attempt_ ? reused() : Reuse::nothing;
    result.partition = "rows";
    if (attempt_) attempt_->describe(result);
}

double Ladder::take_seconds() { return std::exchange(seconds_, 0); }

}  // namespace krylith
