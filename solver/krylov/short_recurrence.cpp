#include "solver/krylov/short_recurrence.hpp"

#include <algorithm>
#include <cmath>

#include "solver/comm/link.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

// A restart loses what the recurrence has learnt, so it comes late.
constexpr GlobalIndex longest_recurrence = 2000, most_steps_per_row = 20;
// While there is a fallback, a cycle goes on only as long as each window gains this much.
constexpr int window = 200;
constexpr double least_gain = 2.5;
// After a peak this far above the best residual, rounding leaves little of what follows.
constexpr double most_growth = 1e12;

}  // namespace

ShortRecurrence::ShortRecurrence(const Operator<double>& A, Preconditioner<double>* M, double scale)
    : A_(A),
      M_(M),
      scale_(scale),
      r_(A.device(), A.rows().count()),
      corrections_{new_vector(), new_vector()} {
    if (M != nullptr) preconditioned_ = new_vector();
}

StepReport ShortRecurrence::iterate(CycleGoal goal, const StepObserver& on_step) {
    const GlobalIndex steps =
        std::min({GlobalIndex{goal.steps}, longest_recurrence, most_steps_per_row * A_.rows().total()});
    newest_ = best_ = 0;
    set_zero(A_.device(), corrections_[0]);
    estimate_ = least_estimate_ = 1;
    stop_here_ = stop_anywhere_ = false;

    double least_before_window = 1;
    for (int taken = 0;;) {
        const auto report = [&](CycleEnd end) { return StepReport{least_estimate_, taken, end}; };
        if (const CycleEnd failure = step(taken, goal); failure != CycleEnd::not_yet) return report(failure);
        if (!std::isfinite(estimate_)) return report(CycleEnd::overflow);
        ++taken;
        stop_here_ = !on_step(estimate_);
        if (estimate_ <= goal.reduction) return report(CycleEnd::target_met);
        if (estimate_ > most_growth * least_estimate_) return report(CycleEnd::breakdown);

        const bool window_ends = goal.fallback && taken % window == 0;
        const bool stalled = window_ends && least_gain * least_estimate_ > least_before_window;
        if (window_ends) least_before_window = least_estimate_;
        if (taken >= steps || stalled || stop_anywhere_) {
            // The error can fall for a long time before the residual does.
            if (least_estimate_ == 1) best_ = newest_;
            return report(CycleEnd::out_of_steps);
        }
    }
}

std::span<const double> ShortRecurrence::preconditioned(std::span<const double> x) {
    if (M_ == nullptr) return x;
    in_phase(A_.comm(), Phase::preconditioner, [&] { M_->apply(x, preconditioned_); });
    return preconditioned_;
}

void ShortRecurrence::multiply(std::span<const double> x, std::span<double> y) {
    in_phase(A_.comm(), Phase::matvec, [&] { A_.multiply(x, y, scale_); });
}

TwoDots ShortRecurrence::global_dots(std::span<const double> x, std::span<const double> y,
                                     std::span<const double> z) {
    return A_.device().is_reproducible() ? exactly(x, y, z) : summed(dots(A_.device(), x, y, z));
}

// The best correction is never written over, which keeps it at no cost in traffic.
TwoDots ShortRecurrence::advance(const Move& move, std::span<const double> w) {
    const int from = std::exchange(newest_, 1 - best_);
    TwoDots found = summed(take_move(A_.device(), move, corrections_[from], corrections_[newest_], r_, w));
    if (A_.device().is_reproducible()) found = exactly(r_, r_, w);
    estimate_ = std::sqrt(found.first);
    if (estimate_ < least_estimate_) {
        least_estimate_ = estimate_;
        best_ = newest_;
    }
    return found;
}

TwoDots ShortRecurrence::exactly(std::span<const double> x, std::span<const double> y,
                                 std::span<const double> z) {
    return {exact_dot(A_, x, y), exact_dot(A_, x, z)};
}

// A request to stop travels with the sums, so that every rank ends the cycle at the same step.
TwoDots ShortRecurrence::summed(TwoDots mine) {
    std::array sums{mine.first, mine.second, stop_here_ ? 1.0 : 0.0};
    Reduction::on_host(A_.comm(), Reduction::sum, sums);
    stop_anywhere_ = sums[2] > 0;
    return {sums[0], sums[1]};
}

}  // namespace krylith
