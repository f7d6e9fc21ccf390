#include "solver/krylov/restarts.hpp"

#include <cmath>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"

namespace krylith {

double Equations::norm_of(std::span<const double> residual) const {
    return A.comm()
        .merged(weights ? weighted_norm(A.device(), *weights, residual) : norm(A.device(), residual))
        .value();
}

Quality true_residual(const Equations& equations, std::span<const double> x, std::span<double> r) {
    const auto& [A, b, weights] = equations;
    const Device& device = A.device();
    const auto length = [&A = A](std::span<const double> vector) {
        return A.comm().merged(norm(A.device(), vector));
    };
    const Norm x_norm = length(x);
    if (!std::isfinite(x_norm.value())) return {};

    Quality quality;
    if (x_norm.value() == 0) {
        copy(device, b, r);
        quality.residual = length(b).value();
        quality.backward_error = quality.residual > 0 ? 1 : 0;
    } else if (DistributedMatrix<double>* matrix = A.matrix()) {
        const ResidualSize size = A.comm().merged(measure_residual(
            device, matrix->local(), matrix->with_halo(x), x_norm.largest.value, b.data(), r.data()));
        quality = {size.norm.value(), size.backward_error.value};
    } else {
        A.multiply(x, r, -1);
        add_scaled(device, 1, b, r);
        quality.residual = length(r).value();
        quality.backward_error = quality.residual / length(b).value();  // with no entries to tell more from
    }
    quality.working_residual = quality.residual;
    if (weights && std::isfinite(quality.residual)) quality.residual = equations.norm_of(r);
    return quality;
}

void run_cycles(const Equations& equations, std::span<double> x, std::span<double> spare,
                const Cycles& cycles, Stopping& stopping, Recorder& recorder) {
    const Operator<double>& A = equations.A;
    const Device& device = A.device();
    KrylovMethod<double>& method = cycles.method;
    const auto verify = [&] {
        Quality quality = true_residual(equations, x, cycles.residual);
        if (!cycles.system.is_as_given() && std::isfinite(quality.residual)) {
            cycles.system.to_working(cycles.residual, method.residual());
            quality.working_residual = A.comm().merged(norm<double>(device, method.residual())).value();
        }
        return quality;
    };

    Quality now = verify();
    bool x_is_best = true;
    stopping.observe(now);
    recorder.recomputed(stopping.iterations(), now.residual);
    while (stopping.go_on()) {
        if (now.working_residual > 0)
            divide<double, double>(device, method.residual(), now.working_residual, method.residual());
        const StepReport cycle = method.iterate(stopping.next_goal(), [&](double reduction) {
            return recorder.estimated(reduction * now.residual);
        });
        if (x_is_best) copy(device, x, spare);
        cycles.system.add_correction(now.working_residual * method.scale(), method.correction(cycle.columns),
                                     x);
        if (recorder.asked_to_stop(A.comm())) stopping.give_up(Status::interrupted);

        now = verify();
        x_is_best = stopping.observe(now, cycle);
        recorder.recomputed(stopping.iterations(), now.residual);
    }
    if (!x_is_best) copy(device, spare, x);
}

}  // namespace krylith
