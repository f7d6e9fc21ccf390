#include "solver/ending.hpp"

#include <cmath>

#include <fmt/format.h>

namespace krylith {
namespace {

using EstimateBasis = ErrorEstimate::Basis;

double relative_residual(const Halt& halt) {
    return halt.b_norm > 0 ? halt.best.residual / halt.b_norm : halt.best.residual;
}

bool is_doubtful(const Findings& found) {
    if (found.is_singular || !found.why_no_estimate.empty()) return true;
    if (found.backward_error_by_matrix > most_backward_error) return true;
    return found.estimate && (found.estimate->basis != EstimateBasis::sound ||
                              !(found.estimate->worse() <= most_trusted_error));
}

// What the user should try next. It is never weaker than what has just failed.
std::string advice(const Findings& found) {
    const bool gmres = found.method == Method::gmres;
    if (found.has_own_preconditioner)
        return gmres ? "the preconditioner that was given may be too weak; try without it, or a longer "
                       "--restart"
                     : "the preconditioner that was given may not suit; try without it, or --method gmres";
    if (found.has_own_operator && !found.named_a_preconditioner)
        return fmt::format(
            "unless the operator is singular or the tolerance beyond double precision, give a preconditioner "
            "that is nearer the operator, or use {}",
            gmres ? "a longer --restart" : "--method gmres");
    if (found.named_a_preconditioner && !found.named_an_exact_one) {
        constexpr const char* stronger = "leave --precond out, so that a stronger one is tried";
        if (!found.flaw.empty()) return stronger;  // it could not be built, which no method mends
        return fmt::format("{}, or use {}", stronger, gmres ? "a longer --restart" : "--method gmres");
    }
    if (!gmres) return "use --method gmres";
    if (found.lu_was_too_large)
        return "an exact LU was too costly to try; use --precond lu, and raise --lu-memory if need be";
    return "no stronger preconditioner is left; the matrix may be nearly singular, or need a longer "
           "--restart";
}

std::string explain_weakness(const Findings& found) {
    const Halt& halt = found.halt;
    if (!found.flaw.empty()) return fmt::format("{}; {}", found.flaw, advice(found));
    if (halt.reason == Status::max_iterations) {
        const bool can_be_stronger = found.named_a_preconditioner && !found.named_an_exact_one;
        return fmt::format(
            "the iteration limit was reached; raise --max-iters{}{}",
            found.method == Method::gmres ? " or --restart" : "",
            can_be_stronger ? ", or leave --precond out, so that a stronger one is tried" : "");
    }
    if (halt.last_end == CycleEnd::indefinite)
        return "cg needs a definite matrix and preconditioner, and one of them is indefinite or singular; "
               "use "
               "--method gmres";
    const char* symptom = halt.last_end == CycleEnd::overflow ? "the numbers overflowed"
                          : halt.residual_met                 ? "the backward error no longer falls"
                          : halt.reason != Status::breakdown  ? "the residual no longer falls"
                          : found.method == Method::gmres ? "no direction is left that reduces the residual"
                                                          : "the recurrence keeps breaking down";
    return fmt::format("{}; {}", symptom, advice(found));
}

std::string explain_singularity(const Findings& found) {
    if (!found.deficiency.empty()) return found.deficiency;
    if (found.is_at_least_residual)
        return "the matrix is singular to within rounding, and b lies outside its range; x is bounded, with "
               "the least residual found. Look for a missing boundary condition or reference value, or "
               "sources that do not balance";
    return fmt::format(
        "the matrix is singular, or too near it for double precision, so there may be no solution; if there "
        "is one, then {}",
        found.halt.best.at_floor ? "rounding hides whether x is near it" : explain_weakness(found));
}

std::string explain_rounding(const Halt& halt) {
    const double wanted = 2 * relative_residual(halt), decade = std::pow(10, std::floor(std::log10(wanted)));
    return fmt::format(
        "x is as good as double precision allows, since rounding it leaves a residual of this size; an "
        "--rtol of "
        "{:.0e} can be met{}",
        std::ceil(wanted / decade) * decade,
        wanted > 1e-3 ? ", or a far smaller one if the rows are scaled alike" : "");
}

std::string explain(Ending ending, const Findings& found) {
    const Halt& halt = found.halt;
    switch (ending) {
        case Ending::solved: return "";
        case Ending::rounding_limited: return explain_rounding(halt);
        case Ending::untrustworthy:
            if (halt.converged()) return "";
            return fmt::format(
                "the residual is met, but some equations are far from holding: the backward error is "
                "{:.1e}; {}",
                halt.best.backward_error, explain_weakness(found));
        case Ending::singular: return explain_singularity(found);
        case Ending::too_weak: return explain_weakness(found);
        case Ending::bad_input:
            return found.culprit.empty()
                       ? "the residual of the initial guess overflows; start from a smaller one"
                       : found.culprit;
        case Ending::interrupted: return "the solve was stopped before it had converged";
    }
    return "";
}

// For an x that is offered as the answer.
std::string doubt_about(const Findings& found) {
    if (!found.deficiency.empty()) return found.deficiency;
    if (found.is_singular)
        return "few digits may be right: the matrix is singular, or too near it for double precision, so "
               "other "
               "solutions fit as well";
    if (found.backward_error_by_matrix > most_backward_error)
        return fmt::format(
            "few digits may be right: judged by the matrix beside the operator, some equations have a "
            "backward error of {:.0e}; scale the rows alike, or give weights",
            found.backward_error_by_matrix);
    if (!found.why_no_estimate.empty()) return "the error was not estimated: " + found.why_no_estimate;
    if (!found.estimate ||
        (found.estimate->basis != EstimateBasis::sound && !(found.estimate->worse() > most_trusted_error)))
        return "the error could not be estimated: the matrix may be nearly singular, or the preconditioner "
               "too weak";
    const ErrorEstimate& estimate = *found.estimate;
    const bool in_units = estimate.as_given <= most_trusted_error;
    return fmt::format("few digits may be right{}: the relative error is estimated at {:.0e}; {}",
                       in_units ? " in some unknowns" : "", in_units ? estimate.in_units : estimate.as_given,
                       found.halt.best.backward_error > 1e-14 && found.halt.converged()
                           ? "a smaller --rtol may help"
                           : "the matrix is ill-conditioned");
}

}  // namespace

const char* name_of(Status status) {
    switch (status) {
        case Status::converged: return "converged";
        case Status::max_iterations: return "max_iterations";
        case Status::stagnated: return "stagnated";
        case Status::breakdown: return "breakdown";
        case Status::interrupted: return "interrupted";
    }
    return "unknown";
}

double Result::operator_complexity() const {
    double entries = 0;
    for (const LevelSize& level : levels) entries += static_cast<double>(level.entries);
    return entries > 0 ? entries / static_cast<double>(levels[0].entries) : 0;
}

Ending ending_of(const Findings& found) {
    const Halt& halt = found.halt;
    if (halt.converged())
        return halt.satisfied && !is_doubtful(found) ? Ending::solved : Ending::untrustworthy;
    if (halt.reason == Status::interrupted) return Ending::interrupted;
    if (halt.residual_met) return Ending::untrustworthy;
    if (!found.culprit.empty() || !std::isfinite(halt.best.residual)) return Ending::bad_input;
    // A large null-vector component in x raises the rounding floor too. Then singularity is to blame, not the
    // tolerance.
    if (halt.best.at_floor &&
        (!found.is_singular || found.is_at_least_residual || relative_residual(halt) < 1e-11))
        return Ending::rounding_limited;
    return found.is_singular ? Ending::singular : Ending::too_weak;
}

void conclude(const Findings& found, Result& result) {
    const Halt& halt = found.halt;
    const Ending ending = ending_of(found);
    result.iterations = halt.iterations;
    result.relative_residual = relative_residual(halt);
    result.backward_error = found.has_own_operator ? NAN : halt.best.backward_error;
    result.status = halt.converged() ? Status::converged : halt.reason;
    if (ending == Ending::rounding_limited && halt.reason == Status::breakdown)
        result.status = Status::stagnated;
    result.explanation = explain(ending, found);
    if (!halt.converged() && ending != Ending::rounding_limited) return;

    if (halt.converged() && !halt.satisfied) {
        const bool cut_short = halt.reason == Status::max_iterations || halt.reason == Status::interrupted;
        result.warnings.push_back(fmt::format(
            "the residual is met, but the backward error {} {:.1e}, above {:.1e}; small unknowns may be "
            "inaccurate",
            cut_short ? "had only reached" : "stopped improving at", halt.best.backward_error,
            halt.backward_tol));
    }
    if (is_doubtful(found)) result.warnings.push_back(doubt_about(found));
    if (found.estimate && (found.estimate->basis == EstimateBasis::sound || found.estimate->as_given > 0))
        result.error_estimate = found.estimate->as_given;
    if (found.estimate && found.is_singular) result.error_estimate = 1;  // any null vector may be added
}

}  // namespace krylith
