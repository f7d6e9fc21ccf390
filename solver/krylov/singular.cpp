#include "solver/krylov/singular.hpp"

#include <cmath>
#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

constexpr double rounding_unit = 0x1p-52;
constexpr double most_cancellation = 8 * rounding_unit;

}  // namespace

double cancellation(const SideSolver& solver, std::span<const double> v) {
    const Device& device = solver.A.device();
    const Array<double> zero = zeros<double>(device, v.size());
    Array<double> product(device, v.size());
    const Equations equations = solver.equilibrated(zero);
    const double floor = equations.rounding_floor(v);
    solver.A.multiply(v, product);
    const double left = equations.norm_of(product);
    return left == 0 ? 0 : rounding_unit * left / floor;
}

bool is_null_vector(const SideSolver& solver, std::span<const double> v) {
    return length(solver.A, v) > 0 && cancellation(solver, v) <= most_cancellation;
}

bool maps_constants_to_zero(const Equilibration& equilibration) {
    return equilibration.shapes().row_sum.value <= most_cancellation;
}

NullVector find_null_vector(const SideSolver& solver, std::span<const double> start) {
    const Device& device = solver.A.device();
    const Array<double> zero = zeros<double>(device, start.size());
    const Equations equations = solver.equilibrated(zero);
    Array<double> v = to_device(device, start);
    // A round may leave little of v, and then the next has a smaller residual to reach.
    for (int round = 0; round < 3; ++round) {
        const double size = length(solver.A, solver.equilibration.in_units(v));
        if (!(size > (round == 0 ? 0 : 1e-7) && std::isfinite(size))) break;
        divide<double, double>(device, v, size, v);
        const Halt halt = solver.solve(equations, v, 2 * equations.rounding_floor(v));
        if (is_null_vector(solver, v)) return v;
        if (!halt.residual_met) break;
    }
    return {};
}

NullVector find_null_vector(const SideSolver& solver) {
    Array<double> start(solver.A.device(), solver.A.rows().count());
    fill_random<double>(solver.A.device(), start, solver.A.rows().first(), 2);
    solver.equilibration.from_units(start);
    return find_null_vector(solver, start);
}

}  // namespace krylith
