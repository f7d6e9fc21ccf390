#include "solver/solving.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "solver/errors.hpp"
#include "solver/krylov/least_residual.hpp"
#include "solver/krylov/singular.hpp"
#include "solver/krylov/sums.hpp"
#include "solver/option_table.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

// The backward error takes the entries, which an operator lacks.
Options for_operator(Options rules, const Callbacks& callbacks) {
    if (callbacks.multiply) rules.backward_tol = 0;
    return rules;
}

}  // namespace

Solving::Solving(SolverState& state, Orientation& orientation, const Settings& rules, const Column& column,
                 const SolveTerms& terms, std::span<double> spare)
    : state_(state),
      orientation_(orientation),
      A_(orientation.matrix()),
      equilibration_(orientation.equilibration()),
      rules_(rules),
      equations_{standing_for(A_, state.callbacks.multiply), column.b, terms.weights},
      x_(column.x),
      spare_(spare),
      recorder_(column.monitor, *column.b_norm, result_.history),
      stopping_(for_operator(rules, state.callbacks), *column.b_norm),
      found_{.named_a_preconditioner = !rules.is_automatic(),
             .named_an_exact_one = !rules.is_automatic() && factory_of(rules.preconditioner).is_exact,
             .has_own_operator = static_cast<bool>(state.callbacks.multiply),
             .has_own_preconditioner = state.callbacks.precondition && rules.is_automatic()} {
    recorder_.on_best_iterate = terms.on_best_iterate;
    if (*column.b_norm == 0) set_zero(A_.device(), x_);
    if (found_.has_own_operator || backward_tolerance(rules) == 0) return;
    equilibration_.bring_up_to_date();
    equations_.equilibration = &equilibration_;
}

Iterate Solving::begin_attempt(std::optional<int> most_iterations) {
    has_begun_ = true;
    stopping_.begin_attempt(most_iterations ? IterationLimit{.iterations = most_iterations}
                                            : state_.ladder.limit(stopping_.digits_wanted()));
    return {equations_, x_, spare_, stopping_, recorder_};
}

bool Solving::end_attempt(Attempt& attempt) {
    require_callbacks_ran();
    if (suspects_singularity()) failure_of([&] { look_into_singularity(attempt); });
    const AttemptOutcome outcome{
        stopping_.iterations_of_attempt(), stopping_.digits_of_attempt(), stopping_.is_unfinished(),
        stopping_.at_rounding_level(),     stopping_.needs_help(),        stopping_.has_failed()};
    return state_.ladder.should_climb(outcome) && !found_.is_at_least_residual;
}

void Solving::give_up(bool was_stopped) {
    if (was_stopped) stopping_.give_up(Status::interrupted);
    if (has_begun_) return;
    const Quality start = true_residual(equations_, x_, spare_, stopping_);
    require_callbacks_ran();
    stopping_.observe(start);
    recorder_.recomputed(0, start.residual);
    if (stopping_.halt().reason != Status::interrupted) stopping_.give_up(Status::breakdown);
}

// The search for a null vector costs about another solve. Under a preconditioner that has gained little, it
// is made only if no stronger one is left or A is known to be singular.
bool Solving::suspects_singularity() const {
    const Halt halt = stopping_.halt();
    if (found_.has_own_operator || halt.reason == Status::interrupted) return false;
    if (state_.ladder.is_trying_cg() && stopping_.needs_help()) return false;  // GMRES will look
    // If A is singular, a small part of b outside its range keeps the backward error from falling, and no
    // stronger preconditioner would mend that.
    if (halt.residual_met) return halt.converged() && stopping_.needs_help() && state_.ladder.has_stronger();
    if (halt.best.at_floor) return true;
    if (halt.reason == Status::max_iterations || !std::isfinite(halt.best.residual)) return false;
    return state_.ladder.is_exact() || stopping_.digits_of_attempt() >= 3 || !state_.ladder.has_stronger() ||
           is_known_singular();
}

void Solving::look_into_singularity(Attempt& attempt) {
    equilibration_.bring_up_to_date();
    const int max_iters = 2 * std::clamp(stopping_.iterations_of_attempt(), 150, 100'000);
    const SideSolver solver{A_,
                            equilibration_,
                            attempt.corrector(orientation_.transpose()),
                            "looking for a null vector",
                            max_iters,
                            true};
    if (stopping_.halt().residual_met) {
        if (find_null_vector(solver)) found_.is_singular = found_.is_at_least_residual = true;
        return;
    }
    NullVector in_x;
    if (stopping_.best().at_floor) {
        // Unless nearly all of x cancels in A x, the floor is not a null vector's doing.
        if (cancellation(solver, x_) > 1e-6) return;
        in_x = find_null_vector(solver, x_);
        if (!in_x && !is_known_singular()) return;
    }
    const NullVector any = find_null_vector(solver);
    if (any && !in_x) in_x = find_null_vector(solver, x_);
    if (!in_x && !any) return;
    found_.is_singular = true;
    // Finding `any` took a solve of A v = 0 down to rounding, so the method is strong enough to reach the
    // least residual.
    found_.is_at_least_residual = recover(solver, in_x ? *in_x : *any) && any;
}

// Replaces x by a solution without large null-vector components, unless x is as good already. False if x is
// kept although it may have them.
bool Solving::recover(const SideSolver& solver, std::span<const double> null_vector) {
    const Array<double> bounded = approach_least_residual(solver, equations_, x_, null_vector, stopping_);
    const Quality quality = true_residual(equations_, bounded, spare_, stopping_);
    const double before = stopping_.best().residual;
    if (quality.residual >= before && length(A_, x_) <= 10 * length(A_, bounded)) return true;
    // A matrix that is only nearly singular may have its solution along that vector.
    if (length(A_, bounded) == 0 && stopping_.best().at_floor && !maps_constants_to_zero(equilibration_))
        return false;
    copy(A_.device(), bounded, x_);
    stopping_.replace_best(quality);
    recorder_.recomputed(stopping_.iterations(), quality.residual);
    return true;
}

bool Solving::is_known_singular() const {
    if (found_.is_singular || state_.ladder.escalation().singularity().is_found || !state_.A.warnings.empty())
        return true;
    return equilibration_.is_current() && maps_constants_to_zero(equilibration_);
}

void Solving::estimate_error(Attempt& attempt) {
    equilibration_.bring_up_to_date();
    if (is_known_singular()) {
        found_.estimate = {ErrorEstimate::Basis::singular};
        return;
    }
    ErrorEstimator& estimator = orientation_.estimator(state_.ladder.upheavals());
    const int iterations = stopping_.iterations();
    const bool refreshed = state_.ladder.reused() != Reuse::preconditioner;
    const bool is_exact = state_.ladder.is_exact() && refreshed;
    estimator.note_work(iterations + (refreshed ? attempt.refresh_cost() : 0));
    const int max_iters =
        2 * std::clamp(std::max(iterations, std::min(rules_.max_iters, 1000)), 150, 100'000);
    const SideSolver solver{A_, equilibration_, attempt.corrector(orientation_.transpose()),
                            "estimating the error", max_iters};
    found_.estimate =
        estimator.estimate(solver, equations_.b, x_, spare_, is_exact, rules_.estimate_error.value_or(false));
    found_.is_singular = found_.estimate->basis == ErrorEstimate::Basis::singular;
}

// The operator has no entries to weigh its rows by, but a matrix that came with it may have.
void Solving::weigh_rows_by_matrix() {
    const Device& device = A_.device();
    Array<double> b(device, x_.size());
    true_residual(equations_, x_, spare_, stopping_);
    A_.multiply(x_, b);
    const double likeness = length(A_, b) / found_.halt.b_norm;
    if (!(likeness > 0.1 && likeness < 10)) return;
    // With this b, the matrix leaves the operator's residual.
    add_scaled<double, double>(device, 1, spare_, b);
    found_.backward_error_by_matrix = true_residual({A_, b, {}}, x_, spare_, stopping_).backward_error;
}

void Solving::look_for_culprit() {
    if (found_.has_own_operator)
        found_.culprit = find_fault(state_.callbacks.multiply, "operator", A_, state_.A.parts());
    if (found_.has_own_preconditioner && found_.culprit.empty())
        found_.culprit = find_fault(state_.callbacks.precondition, "preconditioner", A_, state_.A.parts());
}

Result Solving::judge() {
    const Ladder& ladder = state_.ladder;
    const Halt& halt = found_.halt = stopping_.halt();
    const bool has_matrix = !found_.has_own_operator;
    found_.method = ladder.method();
    if (halt.converged() || halt.best.at_floor) {
        Attempt* attempt = ladder.built();
        if (!has_matrix && rules_.estimate_error.value_or(false))
            found_.why_no_estimate = "that takes the entries, and an operator has none";
        if (!has_matrix && backward_tolerance(rules_) > 0 && halt.best.residual > rules_.atol &&
            A_.total_entries() > 0 && !equations_.weights)
            failure_of([&] { weigh_rows_by_matrix(); });
        if (has_matrix && rules_.estimate_error.value_or(backward_tolerance(rules_) > 0)) {
            if (halt.reason == Status::interrupted)
                found_.why_no_estimate = "the solve was stopped";
            else if (attempt == nullptr)
                found_.why_no_estimate = "no preconditioner was left to do it with";
            else
                found_.why_no_estimate = failure_of([&] { estimate_error(*attempt); });
        }
    } else if (halt.reason == Status::stagnated || halt.reason == Status::breakdown) {
        failure_of([&] { look_for_culprit(); });
    }
    if (has_matrix) {
        found_.is_singular = is_known_singular();
        state_.has_shown_singular |= found_.is_singular;
        found_.deficiency = ladder.escalation().singularity().deficiency;
        result_.warnings = state_.A.warnings;
        if (orientation_.transpose() == Transpose::yes) {
            constexpr const char* which = "in the matrix as given, before it is transposed: ";
            if (!found_.deficiency.empty()) found_.deficiency.insert(0, which);
            for (std::string& warning : result_.warnings) warning.insert(0, which);
        }
    }
    found_.flaw = ladder.escalation().flaw();
    found_.lu_was_too_large = ladder.escalation().passed_over_exact();
    conclude(found_, result_);
    ladder.describe(result_);
    result_.history.shrink_to_fit();
    return std::move(result_);
}

// For work that the answer can do without: what went wrong, if anything.
std::string Solving::failure_of(const std::function<void()>& work) {
    std::string failure;
    try {
        A_.comm().collectively(work);
    } catch (const Error& error) {
        failure = error.what();
        orientation_.forget_estimate();
        if (stages_were_stopped(A_.comm())) stopping_.give_up(Status::interrupted);
    }
    require_callbacks_ran();
    return failure;
}

void Solving::require_callbacks_ran() const {
    if (!state_.callback_failure.empty()) throw Error(ErrorKind::input, state_.callback_failure);
    if (state_.callbacks.multiply || state_.callbacks.precondition) A_.comm().agree();
}

}  // namespace krylith
