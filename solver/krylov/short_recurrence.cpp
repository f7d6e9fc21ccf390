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
constexpr double most_peak = 1e12;

}  // namespace

ShortRecurrence::ShortRecurrence(const Preconditioned<double>& system, bool has_shadow)
    : system_(system), has_shadow_(has_shadow) {
    ShortRecurrence::make_room(1);
}

void ShortRecurrence::make_room(int lanes) {
    const auto vector = [&](bool is_needed = true) {
        return Array<double>(matrix().device(), is_needed ? matrix().rows().count() : 0);
    };
    while (std::ssize(lanes_) < lanes)
        lanes_.push_back({.r = vector(),
                          .z = vector(is_preconditioned()),
                          .p = vector(),
                          .q = vector(),
                          .shadow = vector(has_shadow_),
                          .t = vector(has_shadow_),
                          .corrections = {vector(), vector()}});
}

void ShortRecurrence::iterate(std::span<Cycle> cycles) {
    for (Lane& lane : lanes_) lane.cycle = nullptr;
    for (Cycle& cycle : cycles) {
        Lane& lane = lanes_[cycle.lane];
        cycle.report = {};
        lane.cycle = &cycle;
        lane.newest = lane.best = 0;
        lane.estimate = lane.least_estimate = lane.least_before_window = 1;
        lane.rests = lane.stop_here = lane.stop_anywhere = false;
        set_zero(matrix().device(), lane.corrections[0]);
    }
    for (int j = 0; std::ranges::any_of(lanes_, &Lane::is_stepping); ++j) {
        step(j);
        for (Lane& lane : lanes_) lane.rests = false;
        for_lanes([&](Lane& lane, int) { return judge_step(lane); });
    }
}

CycleEnd ShortRecurrence::judge_step(Lane& lane) const {
    const CycleGoal& goal = lane.cycle->goal;
    if (!std::isfinite(lane.estimate)) return CycleEnd::overflow;
    const int taken = ++lane.cycle->report.columns;
    lane.stop_here = !lane.cycle->on_step(lane.estimate);
    if (lane.estimate <= goal.reduction) return CycleEnd::target_met;
    if (lane.estimate > most_peak * lane.least_estimate) return CycleEnd::breakdown;

    const bool window_ends = goal.fallback && taken % window == 0;
    const bool stalled = window_ends && least_gain * lane.least_estimate > lane.least_before_window;
    if (window_ends) lane.least_before_window = lane.least_estimate;
    const GlobalIndex steps =
        std::min({GlobalIndex{goal.steps}, longest_recurrence, most_steps_per_row * matrix().rows().total()});
    if (taken < steps && !stalled && !lane.stop_anywhere) return CycleEnd::not_yet;
    // The error can fall for a long time before the residual does.
    if (lane.least_estimate == 1) lane.best = lane.newest;
    return CycleEnd::out_of_steps;
}

void ShortRecurrence::end_cycle(Lane& lane, CycleEnd end) {
    if (end == CycleEnd::not_yet) return;
    lane.cycle->report.estimate = lane.least_estimate;
    lane.cycle->report.end = end;
    lane.cycle = nullptr;
}

MultiVector<const double> ShortRecurrence::corrections(std::span<const Cycle> cycles) {
    MultiVector<const double> found;
    for (const Cycle& cycle : cycles)
        found.push_back(lanes_[cycle.lane].corrections[lanes_[cycle.lane].best]);
    return found;
}

MultiVector<double> ShortRecurrence::of_stepping_lanes(Array<double> Lane::*vector) {
    MultiVector<double> vectors;
    for (Lane& lane : lanes_)
        if (lane.is_stepping()) vectors.push_back(lane.*vector);
    return vectors;
}

void ShortRecurrence::precondition(Array<double> Lane::*x) {
    if (const MultiVector<double> from = of_stepping_lanes(x); from.count() > 0)
        system_.precondition(from, of_stepping_lanes(&Lane::z));
}

void ShortRecurrence::multiply(Array<double> Lane::*x, Array<double> Lane::*y) {
    if (const MultiVector<double> from = of_stepping_lanes(x); from.count() > 0)
        system_.multiply(from, of_stepping_lanes(y));
}

TwoDots ShortRecurrence::global_dots(Lane& lane, std::span<const double> x, std::span<const double> y,
                                     std::span<const double> z) {
    const Device& device = matrix().device();
    return device.is_reproducible() ? exactly(x, y, z) : summed(lane, dots(device, x, y, z));
}

// The best correction is never written over, which keeps it at no cost in traffic.
TwoDots ShortRecurrence::advance(Lane& lane, const Move& move, std::span<const double> w) {
    const Device& device = matrix().device();
    const int from = std::exchange(lane.newest, 1 - lane.best);
    TwoDots found = summed(
        lane, take_move(device, move, lane.corrections[from], lane.corrections[lane.newest], lane.r, w));
    if (device.is_reproducible()) found = exactly(lane.r, lane.r, w);
    lane.estimate = std::sqrt(found.first);
    if (lane.estimate < lane.least_estimate) {
        lane.least_estimate = lane.estimate;
        lane.best = lane.newest;
    }
    return found;
}

TwoDots ShortRecurrence::exactly(std::span<const double> x, std::span<const double> y,
                                 std::span<const double> z) const {
    return {exact_dot(matrix(), x, y), exact_dot(matrix(), x, z)};
}

// A request to stop travels with the sums, so that every rank ends the cycle at the same step.
TwoDots ShortRecurrence::summed(Lane& lane, TwoDots mine) const {
    std::array sums{mine.first, mine.second, lane.stop_here ? 1.0 : 0.0};
    Reduction::on_host(matrix().comm(), Reduction::sum, sums);
    lane.stop_anywhere = sums[2] > 0;
    return {sums[0], sums[1]};
}

}  // namespace krylith
