#pragma once

#include <limits>
#include <optional>
#include <utility>

#include <krylith/options.hpp>
#include <krylith/result.hpp>

#include "solver/krylov/method.hpp"

namespace krylith {

// How good an iterate is, recomputed from the system as the user gave it.
struct Quality {
    double residual = std::numeric_limits<double>::infinity();
    double backward_error = std::numeric_limits<double>::infinity();
    double working_residual =
        std::numeric_limits<double>::infinity();  // in the norm that the cycles minimise
    bool at_floor = false;  // rounding x to double precision would leave about this residual
};

// Whatever the residual, an iterate with a larger backward error is no answer, unless its tolerance is
// larger.
inline constexpr double most_backward_error = 1e-4;

// Where the cycles stopped, and why.
struct Halt {
    Quality best;
    double b_norm = 0, backward_tol = 0;
    bool residual_met = false;
    bool satisfied = false;                  // the backward error too
    Status reason = Status::max_iterations;  // unless satisfied
    CycleEnd last_end = CycleEnd::not_yet;
    int iterations = 0;

    bool converged() const {
        return satisfied || (residual_met && best.backward_error <= most_backward_error);
    }
};

// When to give up on one preconditioner for the next.
struct IterationLimit {
    std::optional<int> patience;    // if it looks like needing more iterations than this
    std::optional<int> iterations;  // once it has taken this many
};

// Decides between cycles, from recomputed figures alone, whether to go on and what to aim for.
class Stopping {
public:
    Stopping(const Options& options, double b_norm);

    // Starts on another preconditioner.
    void begin_attempt(const IterationLimit& limit);
    // Takes the newest iterate's figures and the cycle that made it. True if it is the best so far.
    bool observe(const Quality& now, const StepReport& cycle = {});
    void give_up(Status reason) { obstacle_ = reason; }
    // For an iterate that takes the best one's place, though its figures may be worse.
    void replace_best(const Quality& quality) { best_ = now_ = quality; }

    bool residual_met(const Quality& quality) const { return quality.residual <= tolerance_; }
    bool satisfied(const Quality& quality) const;

    bool go_on() const { return !satisfied(best_) && !obstacle_ && iterations_ < attempt_end_; }
    CycleGoal next_goal() const;
    int iterations() const { return iterations_; }
    const Quality& best() const { return best_; }
    // Whether the cycles have failed in a way that a stronger preconditioner might mend.
    bool needs_help() const;
    // Whether there is more to gain, and iterations are left to gain it in.
    bool is_unfinished() const {
        return !satisfied(best_) && obstacle_ != Status::interrupted && iterations_ < max_iters_;
    }
    // Whether no method could make the best iterate much better.
    bool at_rounding_level() const;
    bool has_failed() const {
        return !halt().converged() && obstacle_ != Status::interrupted && !at_rounding_level();
    }

    // Powers of ten in the residual: about how many the whole solve needs, and how many this attempt gained.
    double digits_wanted() const;
    double digits_of_attempt() const;
    int iterations_of_attempt() const { return iterations_ - attempt_start_.first; }

    Halt halt() const;

private:
    bool is_better(const Quality& now) const;
    bool is_progress(const Quality& now, const StepReport& cycle) const;
    int stalls_allowed() const;
    bool is_too_slow(int patience) const;
    int rate_window() const;

    double b_norm_, tolerance_, atol_, backward_tol_;
    int max_iters_;
    int iterations_ = 0;
    int attempt_end_ = max_iters_;
    std::pair<int, double> attempt_start_;  // the iteration and residual
    int stalled_cycles_ = 0;
    std::optional<int> patience_;
    // The iteration and working residual at two earlier cycle ends, to tell the recent rate from.
    std::pair<int, double> older_mark_, newer_mark_;
    Quality now_, best_;
    Quality least_;  // each figure's least so far
    CycleEnd last_end_ = CycleEnd::not_yet;
    std::optional<Status> obstacle_;
};

}  // namespace krylith
