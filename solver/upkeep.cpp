#include "solver/upkeep.hpp"

#include <algorithm>
#include <cmath>

namespace krylith {
namespace {

constexpr int longest_pause = 63;

}  // namespace

void Upkeep::Ledger::note_new(int iterations, double digits) {
    iterations_ += iterations;
    digits_ += digits;
}

void Upkeep::Ledger::note_old(int iterations, double digits) {
    if (!has_rate()) return note_new(iterations, digits);
    lost_ = std::max(0.0, lost_ + iterations - expected(digits));
}

double Upkeep::Ledger::expected(double digits) const { return std::max(1.0, digits * iterations_ / digits_); }

void Upkeep::analysed(double refresh_cost) {
    *this = {};
    numbers_ = Ledger(refresh_cost);
    analysis_ = Ledger(3 * refresh_cost + 20);
}

void Upkeep::refreshed() {
    if (updates_kept_ > 0) {
        pause_ = updates_kept_ == 1 ? std::min(2 * pause_ + 1, longest_pause) : 0;
        pause_left_ = pause_;
    }
    updates_kept_ = 0;
    numbers_ = Ledger(numbers_.cost());
}

void Upkeep::observe(Reuse reused, int iterations, double digits) {
    if (iterations == 0) return;
    digits = digits > 0 ? std::min(digits, 16.0) : 0;
    if (reused == Reuse::preconditioner) return numbers_.note_old(iterations, digits);
    numbers_.note_new(iterations, digits);
    if (reused == Reuse::analysis)
        analysis_.note_old(iterations, digits);
    else
        analysis_.note_new(iterations, digits);
}

Reuse Upkeep::advise() {
    if (analysis_.is_overdue()) return Reuse::nothing;
    if (pause_left_ > 0) {
        --pause_left_;
        return Reuse::analysis;
    }
    // Any change of values costs about an iteration, which is all that a cheap refresh does.
    if (!numbers_.has_rate() || numbers_.is_overdue() || numbers_.cost() <= 1) return Reuse::analysis;
    ++updates_kept_;
    return Reuse::preconditioner;
}

std::optional<int> Upkeep::allowance(Reuse reused, double digits) const {
    const Ledger& kept = reused == Reuse::preconditioner ? numbers_ : analysis_;
    if (!kept.has_rate()) return {};
    return static_cast<int>(std::min(1e9, std::ceil(kept.expected(digits) + kept.cost())));
}

}  // namespace krylith
