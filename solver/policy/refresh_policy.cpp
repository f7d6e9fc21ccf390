#include "solver/policy/refresh_policy.hpp"

#include <algorithm>
#include <cmath>

namespace krylith {
namespace {

constexpr int longest_pause = 63;

}  // namespace

void RefreshPolicy::Ledger::note_new(int iterations, double digits) {
    iterations_ += iterations;
    digits_ += digits;
}

void RefreshPolicy::Ledger::note_old(int iterations, double digits) {
    if (!has_rate()) return note_new(iterations, digits);
    lost_ = std::max(0.0, lost_ + iterations - expected(digits));
}

double RefreshPolicy::Ledger::expected(double digits) const {
    return std::max(1.0, digits * iterations_ / digits_);
}

void RefreshPolicy::note_analysed(double refresh_cost) {
    *this = {};
    numbers_ = Ledger(refresh_cost);
    analysis_ = Ledger(3 * refresh_cost + 20);
}

void RefreshPolicy::note_refreshed() {
    reused_ = Reuse::analysis;
    if (updates_kept_ > 0) {
        pause_ = updates_kept_ == 1 ? std::min(2 * pause_ + 1, longest_pause) : 0;
        pause_left_ = pause_;
    }
    updates_kept_ = 0;
    numbers_ = Ledger(numbers_.cost());
}

void RefreshPolicy::observe(const AttemptOutcome& outcome) {
    has_failed_ = outcome.has_failed;
    const int iterations = outcome.iterations;
    if (iterations == 0) return;
    const double digits = outcome.digits > 0 ? std::min(outcome.digits, 16.0) : 0;
    if (reused_ == Reuse::preconditioner) return numbers_.note_old(iterations, digits);
    numbers_.note_new(iterations, digits);
    if (reused_ == Reuse::analysis)
        analysis_.note_old(iterations, digits);
    else
        analysis_.note_new(iterations, digits);
}

Reuse RefreshPolicy::choose(Reuse asked) {
    was_told_ = asked != Reuse::automatic;
    reused_ = Reuse::preconditioner;
    return was_told_ ? asked : advise();
}

Reuse RefreshPolicy::advise() {
    if (has_failed_ || analysis_.is_overdue()) return Reuse::nothing;
    if (pause_left_ > 0) {
        --pause_left_;
        return Reuse::analysis;
    }
    // Any change of values costs about an iteration, which is all that a cheap refresh does.
    if (!numbers_.has_rate() || numbers_.is_overdue() || numbers_.cost() <= 1) return Reuse::analysis;
    ++updates_kept_;
    return Reuse::preconditioner;
}

std::optional<int> RefreshPolicy::allowance(double digits, int max_iters) const {
    if (reused_ == Reuse::nothing || was_told_) return {};
    const Ledger& kept = reused_ == Reuse::preconditioner ? numbers_ : analysis_;
    const double worth =
        kept.has_rate() ? std::min(1e9, std::ceil(kept.expected(digits) + kept.cost())) : INFINITY;
    const int half = max_iters / 2;
    return static_cast<int>(std::min<double>(worth, half));
}

bool RefreshPolicy::should_renew(const AttemptOutcome& outcome) const {
    if (reused_ == Reuse::nothing || !outcome.is_unfinished) return false;
    return reused_ == Reuse::preconditioner || !outcome.at_rounding_level;
}

}  // namespace krylith
