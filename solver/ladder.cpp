#include "solver/ladder.hpp"

#include <utility>

#include "kernels/cells/cells.hpp"
#include "kernels/matrix_product.hpp"
#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/long_rows.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/definiteness.hpp"
#include "solver/precond/rotated.hpp"
#include "solver/prepare/preparation.hpp"
#include "solver/stages.hpp"

namespace krylith {

MatrixFacts facts_of(CheckedMatrix& A, const Settings& options, const MatrixFacts* earlier) {
    const Communicator& comm = A.matrix.comm();
    const Device& device = A.matrix.device();
    const bool assesses = depends_on_diagonal(options) && !A.survey.zero_diagonal;
    const Diagonal diagonal = assesses ? assess_diagonal(A.matrix) : Diagonal{};
    std::optional<Diagonal> rotated;
    if (A.is_complex && (options.is_automatic() || options.preconditioner == "amg")) {
        Rotation rotation(A.matrix);
        rotated = assess_diagonal(rotation.matrix);
    }
    if (earlier != nullptr) {
        MatrixFacts facts = *earlier;
        facts.rotated_diagonal = rotated;
        facts.diagonal = diagonal;
        return facts;
    }
    MatrixFacts facts{.rows = A.matrix.rows().total(),
                      .entries = A.matrix.total_entries(),
                      .block_size = A.block_size,
                      .diagonal = diagonal,
                      .can_gather = is_gatherable(A.matrix, options),
                      .resources = {device.is_gpu(), comm.size(), device.threads(), announces_long_stages()}};
    facts.rotated_diagonal = rotated;
    facts.is_complex = A.is_complex;
    if (options.is_automatic() && A.block_size > A.parts() && A.block_size <= largest_cell &&
        facts.rows / 16 >= A.block_size)
        facts.has_independent_blocks = !comm.any(!has_only_blocks(device, A.matrix.local(), A.block_size));
    comm.broadcast(facts.resources);  // the root's, which would make the exact factors
    if (depends_on_shape(facts, options)) facts.shape = sample_graph_shape(A.matrix, A.block_size);
    return facts;
}

// Multigrid copes with dense rows by dropping their couplings. That makes it unsymmetric, so they rule out
// CG.
bool suits_cg(CheckedMatrix& A, const MatrixFacts& facts, const Settings& options) {
    DistributedMatrix<double>& matrix = A.matrix;
    return !A.survey.zero_diagonal &&
           seems_definite(matrix, depends_on_diagonal(options) ? facts.diagonal : assess_diagonal(matrix)) &&
           !matrix.comm().any(count_rows_longer_than(matrix.device(), matrix.local(), longest_product_row) >
                              0);
}

std::vector<Choice> Ladder::plan() {
    if (uses_callers()) return {{{"user"}, "it was given", options_.restart}};
    if (callbacks_.is_matrix_free(A_)) return choices_without_matrix(options_);
    facts_ = facts_of(A_, options_, facts_ ? &*facts_ : nullptr);
    return choices_for(*facts_, options_);
}

Problem<double> Ladder::problem() const {
    Problem<double> problem{A_.matrix, in_force_, A_.block_size, A_.survey.largest.value};
    if (facts_ && depends_on_diagonal(options_)) problem.diagonal = facts_->diagonal;
    if (A_.fields) problem.fields = *A_.fields;
    problem.dimensions = A_.dimensions;
    problem.coordinates = A_.coordinates;
    problem.is_complex = A_.is_complex;
    return problem;
}

Attempt* Ladder::current(DistributedMatrix<double>* transposed) {
    const Timing timing(seconds_);
    if (attempt_) {
        attempt_->prepare(transposed);
    } else {
        if (options_.method == Method::cg && !callbacks_.multiply) require_symmetric(A_.matrix);
        facts_.reset();
        escalation_ = Escalation(plan(), options_.is_automatic());
        build(transposed);
    }
    return attempt_.get();
}

Attempt* Ladder::climb(int iterations, DistributedMatrix<double>* transposed) {
    if (reused() != Reuse::nothing) {
        if (reused() == Reuse::analysis || !refresh()) reset();
        return current(transposed);
    }
    if (is_trying_cg()) {
        escalation_.note_cg_stalled(iterations);
        give_up_cg();
        return current(transposed);
    }
    const Timing timing(seconds_);
    escalation_.note_stalled(iterations);
    attempt_.reset();
    build(transposed);
    return attempt_.get();
}

void Ladder::give_up_cg() {
    in_force_.method = Method::gmres;
    attempt_->forget_method();
}

void Ladder::build(DistributedMatrix<double>* transposed) {
    const Communicator& comm = A_.matrix.comm();
    is_proven_ = false;
    std::optional<bool> is_definite;
    while (!attempt_ && escalation_.current() != nullptr) {
        const Choice& choice = *escalation_.current();
        Built<double> built;
        try {
            comm.collectively([&] {
                const bool may_use_cg = choice.may_use_cg && !callbacks_.multiply;
                if (may_use_cg && facts_ && !is_definite) is_definite = suits_cg(A_, *facts_, options_);
                in_force_ = options_;
                if (may_use_cg && is_definite.value_or(false)) in_force_.method = Method::cg;
                built = uses_callers() ? Built<double>{callers_preconditioner(callbacks_.precondition)}
                                       : krylith::build(problem(), choice.description);
                if (!built.flaw.empty()) return;
                attempt_ =
                    std::make_unique<Attempt>(A_, std::move(built.M), choice.restart, in_force_, callbacks_);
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
    if (is_trying_cg() && !seems_symmetric(A_.matrix)) give_up_cg();
    if (reuse == Reuse::preconditioner && !refresh_policy_.was_told()) attempt_->lean_towards_values();
    if (reuse == Reuse::analysis && !refresh()) reset();
}

// False if the analysis does not serve the new values. Exact factors pivot for themselves.
bool Ladder::refresh() {
    const Timing timing(seconds_);
    const bool serves = (is_exact() || escalation_.replan(plan())) && attempt_->refresh(problem());
    if (attempt_->has_new_pivots()) ++upheavals_;
    refresh_policy_.note_refreshed();
    return serves;
}

IterationLimit Ladder::limit(double digits) const {
    return {has_stronger_preconditioner() ? escalation_.current()->patience : std::nullopt,
            refresh_policy_.allowance(digits, options_.max_iters)};
}

bool Ladder::should_climb(const AttemptOutcome& outcome) {
    refresh_policy_.observe(outcome);
    // The last choice counts as proven, since no failure could replace it.
    const bool has_solved = outcome.iterations > 0 && !outcome.has_failed && !outcome.is_unfinished;
    is_proven_ = is_proven_ || has_solved || !has_stronger();
    if (reused() != Reuse::nothing) return refresh_policy_.should_renew(outcome);
    return outcome.needs_help && has_stronger();
}

void Ladder::describe(Result& result) const {
    escalation_.describe(attempt_ != nullptr, result);
    result.reused = attempt_ ? reused() : Reuse::nothing;
    result.partition = "rows";
    if (attempt_) attempt_->describe(result);
}

double Ladder::take_seconds() { return std::exchange(seconds_, 0); }

}  // namespace krylith
