#include "solver/krylov/stopping.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "solver/option_table.hpp"

namespace krylith {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

}  // namespace

Stopping::Stopping(const Options& options, double b_norm)
    : b_norm_(b_norm),
      tolerance_(std::min(std::max(options.rtol * b_norm, options.atol), std::numeric_limits<double>::max())),
      atol_(options.atol),
      backward_tol_(backward_tolerance(options)),
      max_iters_(options.max_iters) {}

bool Stopping::satisfied(const Quality& quality) const {
    return residual_met(quality) &&
           (quality.residual <= atol_ || backward_tol_ == 0 || quality.backward_error <= backward_tol_);
}

bool Stopping::is_better(const Quality& now) const {
    if (satisfied(now)) return true;
    const bool by_backward_error = now.backward_error < best_.backward_error;
    if (residual_met(best_)) return residual_met(now) && by_backward_error;
    // Where rows differ widely in size, even the exact solution can have a larger residual than zero has.
    if (now.at_floor && !best_.at_floor) return true;
    if (now.at_floor && by_backward_error && best_.backward_error > 16 * epsilon)
        return now.residual < 4 * best_.residual;
    return now.residual < best_.residual;
}

// Any steady gain counts while there is no answer. After that, only a gain worth its time does.
bool Stopping::is_progress(const Quality& now, const StepReport& cycle) const {
    double gain = 1 - 1e-6 * cycle.columns;
    // At the rounding floor, a cycle that gains under half the digits that it estimated is no progress.
    if (best_.at_floor) gain = std::clamp(std::sqrt(cycle.estimate), 0.8, std::max(gain, 0.8));
    if (residual_met(best_) && (patience_ || halt().converged())) gain = 0.8;
    if (now.residual < gain * least_.residual || now.working_residual < gain * least_.working_residual)
        return true;
    if (residual_met(best_)) return now.backward_error < gain * least_.backward_error;
    return best_.at_floor && least_.backward_error > 16 * epsilon &&
           now.backward_error < 0.5 * least_.backward_error;
}

// At the rounding floor only luck can meet the tolerance, so more cycles are tried only if that is within a
// factor of 2.
int Stopping::stalls_allowed() const { return best_.at_floor && best_.residual > 2 * tolerance_ ? 1 : 4; }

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

void Stopping::begin_attempt(const IterationLimit& limit) {
    patience_ = limit.patience;
    attempt_end_ = iterations_ + std::min(max_iters_ - iterations_, limit.iterations.value_or(max_iters_));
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
    return obstacle_ && is_unfinished();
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
    if (first || is_progress(now, cycle)) {
        stalled_cycles_ = 0;
        least_ = {std::min(least_.residual, now.residual),
                  std::min(least_.backward_error, now.backward_error),
                  std::min(least_.working_residual, now.working_residual)};
    } else if (++stalled_cycles_ >= stalls_allowed() && !obstacle_) {
        obstacle_ =
            cycle.end == CycleEnd::breakdown && !at_rounding_level() ? Status::breakdown : Status::stagnated;
    }
    const bool better = is_better(now);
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
    // The cycle minimises another norm than the one that is checked. So aim lower, by a margin that grows
    // with the reduction wanted.
    if (now_.working_residual != now_.residual) reduction *= std::max(0.1, std::pow(reduction, 0.25));
    // A cycle that met its goal without ending the solve asked for too little.
    if (last_end_ == CycleEnd::target_met) reduction = std::min(reduction, 0.3);
    if (stalled_cycles_ > 0) reduction = std::min(reduction, std::pow(1e-2, stalled_cycles_));
    if (now_.at_floor) reduction = std::max(reduction, 1e-2);
    return {attempt_end_ - iterations_, std::max(reduction, epsilon), patience_.has_value(), iterations_};
}

bool Stopping::at_rounding_level() const {
    return residual_met(best_) ? best_.backward_error <= 1e-13 : best_.at_floor;
}

Halt Stopping::halt() const {
    return {best_,
            b_norm_,
            backward_tol_,
            residual_met(best_),
            satisfied(best_),
            obstacle_.value_or(Status::max_iterations),
            last_end_,
            iterations_};
}

}  // namespace krylith
