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
};

// When to give up on one preconditioner for the next.
struct Leash {
    std::optional<int> patience;    // if it looks like needing more iterations than this
    std::optional<int> iterations;  // once it has taken this many
};

// Decides between cycles, from recomputed figures alone, whether to go on and what to aim for.
class Stopping {
public:
    Stopping(const Options& options, double b_norm);

    // Starts on another preconditioner.
    void begin_attempt(const Leash& leash);
    // Takes the newest iterate's figures and the cycle that made it. True if it is the best so far.
    bool observe(const Quality& now, const StepReport& cycle = {});
    void give_up(Status reason) { obstacle_ = reason; }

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
    bool at_rounding_level() const;
    bool has_failed() const {
        return !residual_met(best_) && obstacle_ != Status::interrupted && !at_rounding_level();
    }

    // Powers of ten in the residual: about how many the whole solve needs, and how many this attempt gained.
    double digits_wanted() const;
    double digits_of_attempt() const;
    int iterations_of_attempt() const { return iterations_ - attempt_start_.first; }

    // Fills in the status, the figures and the words that go with them.
    void conclude(Result& result) const;

private:
    bool residual_met(const Quality& quality) const { return quality.residual <= tolerance_; }
    bool satisfied(const Quality& quality) const;
    bool is_progress(const Quality& now, int steps) const;
    bool is_too_slow(int patience) const;
    int rate_window() const;
    const char* explanation(Status status) const;

    double b_norm_, tolerance_, atol_, backward_tol_;
    int max_iters_;
    bool is_gmres_;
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
