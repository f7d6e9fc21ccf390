#include "solver/krylov/cg.hpp"

#include <cmath>

namespace krylith {

void Cg::step(int j) {
    const Device& device = matrix().device();
    precondition(&Lane::r);
    for_lanes([&](Lane& lane, int k) {
        const std::span<const double> z = lane.*preconditioned(&Lane::r);
        const auto [zr, zq] = j == 0                ? global_dots(lane, z, lane.r, lane.r)
                              : is_preconditioned() ? global_dots(lane, z, lane.r, lane.q)
                                                    : scalars_[k].r_dots;
        scalars_[k].zr = zr;
        if (j == 0)
            copy(device, z, lane.p);
        else
            turn_direction(device, z, -zq / scalars_[k].curvature, lane.p);
        return CycleEnd::not_yet;
    });
    multiply(&Lane::p, &Lane::q);
    for_lanes([&](Lane& lane, int k) {
        Scalars& known = scalars_[k];
        // Only A's sign matters here: a symmetric M with a few pivots of the wrong sign still serves.
        const double curvature = global_dots(lane, lane.p, lane.q, lane.q).first;
        if (!std::isfinite(curvature) || !std::isfinite(known.zr)) return CycleEnd::overflow;
        if (curvature == 0 || (j > 0 && (curvature > 0) != (known.curvature > 0)))
            return CycleEnd::indefinite;
        if (known.zr == 0) return CycleEnd::breakdown;
        known.curvature = curvature;
        known.r_dots = advance(lane, {known.zr / curvature, lane.p, lane.q}, lane.q);
        return CycleEnd::not_yet;
    });
}

}  // namespace krylith
