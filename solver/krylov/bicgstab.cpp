#include "solver/krylov/bicgstab.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/portable/vectors.hpp"

namespace krylith {
namespace {

// Where t is nearly orthogonal to r, as under strong convection, the omega that minimises the residual is
// tiny, and the next rho is lost in rounding. A longer move avoids that (Sleijpen and van der Vorst, 1995).
constexpr double least_cosine = 0.7;

}  // namespace

void Bicgstab::step(int j) {
    for_lanes([&](Lane& lane, int k) { return turn(lane, scalars_[k], j); });
    precondition(&Lane::p);
    multiply(preconditioned(&Lane::p), &Lane::q);
    for_lanes([&](Lane& lane, int k) { return move_along_direction(lane, scalars_[k]); });
    precondition(&Lane::r);
    multiply(preconditioned(&Lane::r), &Lane::t);
    for_lanes([&](Lane& lane, int k) { return stabilise(lane, scalars_[k]); });
}

CycleEnd Bicgstab::turn(Lane& lane, Scalars& known, int j) {
    const Device& device = matrix().device();
    if (j == 0) {
        // No structure in A or b is orthogonal to a random shadow, and a restart draws another.
        fill_random<double>(device, lane.shadow, matrix().rows().first(), lane.cycle->goal.steps_before);
        known.rho = global_dots(lane, lane.shadow, lane.r, lane.r).first;
        copy(device, lane.r, lane.p);
    } else {
        if (!std::isnormal(known.beta)) return CycleEnd::breakdown;
        turn_direction(device, lane.r, known.beta, lane.p, known.omega, lane.q);
    }
    return CycleEnd::not_yet;
}

CycleEnd Bicgstab::move_along_direction(Lane& lane, Scalars& known) {
    known.sigma = global_dots(lane, lane.shadow, lane.q, lane.q).first;
    const double alpha = known.rho / known.sigma;
    if (!std::isfinite(known.sigma)) return CycleEnd::overflow;
    if (!std::isfinite(alpha)) return CycleEnd::breakdown;
    advance(lane, {alpha, lane.*preconditioned(&Lane::p), lane.q}, lane.r);
    lane.rests = !(lane.estimate > lane.cycle->goal.reduction);
    return CycleEnd::not_yet;
}

// With t = A M r.
CycleEnd Bicgstab::stabilise(Lane& lane, Scalars& known) {
    const auto [tr, tt] = global_dots(lane, lane.t, lane.r, lane.t);
    known.beta = 0;
    if (!std::isnormal(tt)) return CycleEnd::not_yet;  // the first half counts, and the next step breaks down
    known.omega =
        std::copysign(std::max(std::abs(tr) / tt, least_cosine * lane.estimate / std::sqrt(tt)), tr);
    known.rho = advance(lane, {known.omega, lane.*preconditioned(&Lane::r), lane.t}, lane.shadow).second;
    known.beta = known.rho / known.sigma / known.omega;
    return CycleEnd::not_yet;
}

}  // namespace krylith
