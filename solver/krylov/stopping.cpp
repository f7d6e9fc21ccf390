#include "solver/krylov/stopping.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "solver/option_table.hpp"

namespace krylith {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr int most_stalled_cycles = 4;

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

Stopping::Stopping(const Options& options, double b_norm)
    : b_norm_(b_norm),
      tolerance_(std::min(std::max(options.rtol * b_norm, options.atol), std::numeric_limits<double>::max())),
      atol_(options.atol),
      backward_tol_(backward_tolerance(options)),
      max_iters_(options.max_iters),
      is_gmres_(options.method == Method::gmres) {}

bool Stopping::satisfied(const Quality& quality) const {
    return residual_met(quality) &&
           (quality.residual <= atol_ || backward_tol_ == 0 || quality.backward_error <= backward_tol_);
}

// Any steady gain counts while the residual is too large. After that, only a gain worth its time does.
bool Stopping::is_progress(const Quality& now, int steps) const {
    // CG and BiCGStab return the best of a long cycle, which at rounding level nearly always gains a little.
    const double gain = residual_met(best_) || (!is_gmres_ && at_rounding_level()) ? 0.8 : 1 - 1e-6 * steps;
    return now.residual < gain * least_.residual || now.working_residual < gain * least_.working_residual ||
           (residual_met(best_) && now.backward_error < gain * least_.backward_error);
}

// The iterations that a rate is judged over.
int Stopping::rate_window() const { return std::min(90, patience_.value_or(0) / 10); }

// At the recent rate, the tolerance is further off than a stronger preconditioner would be worth.
bool Stopping::is_too_slow(int patience) const {
    const auto [then, residual_then] = older_mark_;
    if (residual_met(best_) || at_rounding_level() || iterations_ - then < rate_window()) return false;
    const double gain_per_iteration = std::log(residual_then / now_.working_residual) / (iterations_ - then);
    const double needed = std::log(std::min(best_.residual / tolerance_, 1 / epsilon));
    return !(gain_per_iteration * std::min(patience, max_iters_ - iterations_) >= needed);
}

void Stopping::begin_attempt(const Leash& leash) {
    patience_ = leash.patience;
    attempt_end_ = iterations_ + std::min(max_iters_ - iterations_, leash.iterations.value_or(max_iters_));
    obstacle_.reset();
    least_ = {};
}

double Stopping::digits_wanted() const {
    if (b_norm_ <= tolerance_) return 0;
    return std::clamp(std::log10(b_norm_ / tolerance_) + (backward_tol_ > 0 ? 2 : 0), 0.0, 16.0);
}

double Stopping::digits_of_attempt() const { return std::log10(attempt_start_.second / best_.residual); }

bool Stopping::needs_help() const {
    if (!std::isfinite(best_.residual) || at_rounding_level()) return false;  // no preconditioner mends these
    return !residual_met(best_) && obstacle_ && obstacle_ != Status::interrupted && iterations_ < max_iters_;
}

bool Stopping::observe(const Quality& now, const StepReport& cycle) {
    const bool first = cycle.end == CycleEnd::not_yet;
    iterations_ += cycle.columns;
    last_end_ = cycle.end;
    now_ = now;
    if (first) attempt_start_ = {iterations_, now.residual};
    if (!std::isfinite(now.residual)) last_end_ = CycleEnd::overflow;
    if (!std::isfinite(now.residual) || (!first && cycle.columns == 0)) {
        obstacle_ = at_rounding_level() ? Status::stagnated : Status::breakdown;
        return false;
    }
    if (first || is_progress(now, cycle.columns)) {
        stalled_cycles_ = 0;
        least_ = {std::min(least_.residual, now.residual),
                  std::min(least_.backward_error, now.backward_error),
                  std::min(least_.working_residual, now.working_residual)};
    } else if (++stalled_cycles_ == most_stalled_cycles && !obstacle_) {
        obstacle_ =
            cycle.end == CycleEnd::breakdown && !at_rounding_level() ? Status::breakdown : Status::stagnated;
    }
    const bool better = satisfied(now) ||
                        (residual_met(best_) ? residual_met(now) && now.backward_error < best_.backward_error
                                             : now.residual < best_.residual);
    if (better) best_ = now;
    // Near the solution of a singular system, the curvature's sign is only rounding.
    if (cycle.end == CycleEnd::indefinite && !obstacle_ && !residual_met(best_) && !at_rounding_level())
        obstacle_ = Status::breakdown;

    if (first) older_mark_ = newer_mark_ = {iterations_, now.working_residual};
    if (iterations_ - newer_mark_.first >= rate_window())
        older_mark_ = std::exchange(newer_mark_, {iterations_, now.working_residual});
    if (patience_ && go_on() && is_too_slow(*patience_)) obstacle_ = Status::stagnated;
    return better;
}

CycleGoal Stopping::next_goal() const {
    double reduction = residual_met(now_)
                           ? std::max(0.3 * backward_tol_ / now_.backward_error, atol_ / now_.residual)
                           : tolerance_ / now_.residual;
    // A gain in another norm carries over only roughly.
    if (now_.working_residual != now_.residual) reduction *= 0.1;
    // A cycle that met its goal without ending the solve aimed too low.
    if (last_end_ == CycleEnd::target_met) reduction = std::min(reduction, 0.3);
    if (stalled_cycles_ > 0) reduction = std::min(reduction, std::pow(1e-2, stalled_cycles_));
    return {attempt_end_ - iterations_, std::max(reduction, epsilon), patience_.has_value(), iterations_};
}

// A huge x has a tiny backward error too, so the residual must also have fallen.
bool Stopping::at_rounding_level() const {
    return best_.backward_error <= 16 * epsilon && best_.residual < 1e-3 * b_norm_;
}

const char* Stopping::explanation(Status status) const {
    if (status == Status::interrupted) return "the solve was stopped before it had converged";
    if (status == Status::max_iterations)
        return is_gmres_ ? "the iteration limit was reached; raise --max-iters or --restart, or use a "
                           "stronger --precond"
                         : "the iteration limit was reached; raise --max-iters, or use a stronger --precond";
    if (last_end_ == CycleEnd::overflow)
        return "the numbers overflowed; the matrix is probably singular or very badly scaled";
    if (at_rounding_level())
        return "the residual is as small as double precision allows for this system; ask for a larger --rtol";
    if (last_end_ == CycleEnd::indefinite)
        return "cg needs a definite matrix, and this one is indefinite, or singular with b outside its "
               "range; use --method gmres";
    if (!is_gmres_)
        return status == Status::breakdown
                   ? "the recurrence keeps breaking down; the matrix may be singular, or need --method gmres"
                   : "the residual no longer falls; the matrix may be singular, or need a stronger --precond "
                     "or --method gmres";
    if (status == Status::breakdown)
        return "no direction is left that reduces the residual; the matrix is probably singular, with b "
               "outside its range";
    return "restarts no longer reduce the residual; the matrix may be singular, or need a stronger --precond "
           "or a longer --restart";
}

void Stopping::conclude(Result& result) const {
    result.iterations = iterations_;
    result.relative_residual = b_norm_ > 0 ? best_.residual / b_norm_ : best_.residual;
    result.backward_error = best_.backward_error;
    const Status reason = obstacle_.value_or(Status::max_iterations);
    result.status = residual_met(best_) ? Status::converged : reason;
    if (!result.converged()) {
        result.explanation = explanation(reason);
    } else if (!satisfied(best_)) {
        const bool cut_short = reason == Status::max_iterations || reason == Status::interrupted;
        result.warnings.push_back(fmt::format(
            "the residual is met, but the backward error {} {:.1e}, above {:.1e}; small unknowns may be "
            "inaccurate",
            cut_short ? "had only reached" : "stopped improving at", best_.backward_error, backward_tol_));
    }
}

}  // namespace krylith
