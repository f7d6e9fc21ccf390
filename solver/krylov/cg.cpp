#include "solver/krylov/cg.hpp"

#include <cmath>

#include "kernels/portable/dominance.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"

namespace krylith {

CycleEnd Cg::step(int j, const CycleGoal&) {
    const Device& device = matrix().device();
    const std::span<const double> r = residual(), z = preconditioned(r);
    const auto [zr, zq] = j == 0                ? global_dots(z, r, r)
                          : is_preconditioned() ? global_dots(z, r, q_)
                                                : r_dots_;
    if (j == 0)
        copy(device, z, p_);
    else
        turn_direction(device, z, -zq / curvature_, p_);
    multiply(p_, q_);

    // Only A's sign matters here: a symmetric M with a few pivots of the wrong sign still serves.
    const double curvature = global_dots(p_, q_, q_).first;
    if (!std::isfinite(curvature) || !std::isfinite(zr)) return CycleEnd::overflow;
    if (curvature == 0 || (j > 0 && (curvature > 0) != (curvature_ > 0))) return CycleEnd::indefinite;
    if (zr == 0) return CycleEnd::breakdown;
    curvature_ = curvature;
    r_dots_ = advance({zr / curvature, p_, q_}, q_);
    return CycleEnd::not_yet;
}

// Compares y.Ax with x.Ay for random x and y. They are weighted so that the diagonal counts as 1, or a few
// huge rows would hide all the others.
void require_symmetric(DistributedMatrix<double>& A) {
    const Device& device = A.device();
    const Communicator& comm = A.comm();
    const Array<double> weight = inverse_powers(device, diagonal_of(device, A.local()), 0.5);
    Array<double> x(device, weight.size()), y(device, weight.size()), image(device, weight.size());
    const auto draw = [&](std::span<double> probe, std::uint64_t seed) {
        fill_random(device, probe, A.rows().first(), seed);
        weigh<double, double, double>(device, weight, probe, probe);
    };
    const auto form = [&](std::span<const double> left, std::span<const double> right) {
        comm.agree();
        A.multiply(right, image);
        return comm.sum(dots(device, left, image, image).first);
    };
    draw(x, 1);
    draw(y, 2);
    const double one_way = form(y, x), other_way = form(x, y);
    weigh<double, double, double>(device, weight, image, image);
    if (std::abs(one_way - other_way) > 1e-10 * comm.merged(norm<double>(device, image)).value())
        throw input_error("cg needs a symmetric matrix, and this one is not; use --method gmres or bicgstab");
}

}  // namespace krylith
