#include "solver/krylov/restarts.hpp"

#include <cmath>
#include <utility>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {

double Equations::norm_of(std::span<const double> residual) const {
    if (!weights) return length(A, residual);
    Array<double> weighted(A.device(), residual.size());
    weigh<double, double, double>(A.device(), *weights, residual, weighted);
    return length(A, weighted);
}

Array<double> Equations::rounding_noise(std::span<const double> x) const {
    Array<double> noise = zeros<double>(A.device(), x.size());
    A.comm().agree();
    add_rounding_noise(A.device(), A.matrix()->local(), A.matrix()->with_halo(x), b.data(), A.rows().first(),
                       noise.data());
    return noise;
}

Quality true_residual(const Equations& equations, std::span<const double> x, std::span<double> r,
                      const Stopping& stopping) {
    const auto& [A, b, weights, equilibration] = equations;
    const Device& device = A.device();
    // Rows' own values, so that they can be summed again in a way that no order changes.
    Array<double> measured(device, device.is_reproducible() ? r.size() : 0);
    const Norm x_norm = A.comm().merged(norm(device, x));
    if (!std::isfinite(x_norm.value())) return {};

    Quality quality;
    if (x_norm.value() == 0) {
        copy(device, b, r);
        quality.residual = length(A, b);
        quality.backward_error = quality.residual > 0 ? 1 : 0;
    } else if (DistributedMatrix<double>* matrix = A.matrix()) {
        InUnits in_units;
        if (equilibration != nullptr && equilibration->has_units())
            in_units = {equilibration->row_weights().data(),
                        A.comm().max(norm<double>(device, equilibration->in_units(x)).largest.value)};
        const ResidualSize size = A.comm().merged(
            measure_residual(device, matrix->local(), matrix->with_halo(x), x_norm.largest.value, b.data(),
                             r.data(), measured.data(), in_units));
        quality = {device.is_reproducible() ? length(A, measured) : size.norm.value(),
                   size.backward_error.value};
    } else {
        A.multiply(x, r, -1);
        add_scaled(device, 1, b, r);
        quality.residual = length(A, r);
        quality.backward_error = quality.residual / length(A, b);  // with no entries to tell more from
    }
    quality.working_residual = quality.residual;
    if (weights && std::isfinite(quality.residual)) quality.residual = equations.norm_of(r);
    if (quality.backward_error <= 1e-9 && !stopping.residual_met(quality))
        quality.at_floor = A.matrix() != nullptr ? quality.residual <= 4 * equations.rounding_floor(x)
                                                 : quality.backward_error <= 16 * 0x1p-52;
    return quality;
}

void run_cycles(const Equations& equations, std::span<double> x, std::span<double> spare,
                const Cycles& cycles, Stopping& stopping, Recorder& recorder) {
    const Operator<double>& A = equations.A;
    const Device& device = A.device();
    KrylovMethod<double>& method = cycles.method;
    const auto verify = [&] {
        Quality quality = true_residual(equations, x, cycles.residual, stopping);
        // Mere rounding in huge rows, such as a penalty's, would hide the other rows from the next cycle.
        const bool hidden = stopping.residual_met(quality) && !stopping.satisfied(quality) &&
                            quality.backward_error > 1e3 * quality.residual / stopping.halt().b_norm;
        if (hidden) {
            drop_rounding_noise(device, A.matrix()->local(), A.matrix()->with_halo(x), equations.b.data(),
                                cycles.residual.data());
            A.comm().agree();
        }
        if ((hidden || !cycles.system.is_as_given()) && std::isfinite(quality.residual)) {
            cycles.system.to_working(cycles.residual, method.residual());
            quality.working_residual = length(A, method.residual());
        }
        return quality;
    };

    Quality now = verify();
    bool x_is_best = true;
    stopping.observe(now);
    recorder.recomputed(stopping.iterations(), now.residual);
    for (std::optional<double> last_reduction; stopping.go_on();) {
        if (now.working_residual > 0)
            divide<double, double>(device, method.residual(), now.working_residual, method.residual());
        CycleGoal goal = stopping.next_goal();
        goal.last_reduction = last_reduction;
        const StepReport cycle = method.iterate(
            goal, [&](double reduction) { return recorder.estimated(reduction * now.residual); });
        if (x_is_best) copy(device, x, spare);
        cycles.system.add_correction(now.working_residual * method.scale(), method.correction(cycle.columns),
                                     x);
        if (recorder.asked_to_stop(A.comm())) stopping.give_up(Status::interrupted);

        const double before = std::exchange(now, verify()).working_residual;
        last_reduction = now.working_residual / before;
        x_is_best = stopping.observe(now, cycle);
        recorder.recomputed(stopping.iterations(), now.residual);
        if (x_is_best && recorder.on_best_iterate && stopping.go_on())
            recorder.on_best_iterate(x, recorder.history());
    }
    if (!x_is_best) copy(device, spare, x);
}

}  // namespace krylith
