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

CycleEnd Bicgstab::step(int j, const CycleGoal& goal) {
    const Device& device = matrix().device();
    const std::span<const double> r = residual();
    if (j == 0) {
        // No structure in A or b is orthogonal to a random shadow, and a restart draws another.
        fill_random<double>(device, shadow_, matrix().rows().first(), goal.steps_before);
        rho_ = global_dots(shadow_, r, r).first;
        copy(device, r, p_);
    } else {
        if (!std::isnormal(beta_)) return CycleEnd::breakdown;
        turn_direction(device, r, beta_, p_, omega_, v_);
    }

    std::span<const double> z = preconditioned(p_);
    multiply(z, v_);
    const double sigma = global_dots(shadow_, v_, v_).first, alpha = rho_ / sigma;
    if (!std::isfinite(sigma)) return CycleEnd::overflow;
    if (!std::isfinite(alpha)) return CycleEnd::breakdown;
    advance({alpha, z, v_}, r);
    if (!(estimate() > goal.reduction)) return CycleEnd::not_yet;

    z = preconditioned(r);
    multiply(z, t_);
    const auto [tr, tt] = global_dots(t_, r, t_);
    beta_ = 0;
    if (!std::isnormal(tt)) return CycleEnd::not_yet;  // the first half counts, and the next step breaks down
    omega_ = std::copysign(std::max(std::abs(tr) / tt, least_cosine * estimate() / std::sqrt(tt)), tr);
    rho_ = advance({omega_, z, t_}, shadow_).second;
    beta_ = rho_ / sigma / omega_;
    return CycleEnd::not_yet;
}

}  // namespace krylith
