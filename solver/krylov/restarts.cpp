#include "solver/krylov/restarts.hpp"

#include <cmath>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"

namespace krylith {

Quality true_residual(DistributedMatrix<double>& A, std::span<const double> b, std::span<const double> x,
                      std::span<double> r) {
    const Device& device = A.device();
    const Norm x_norm = A.comm().merged(norm(device, x));
    if (!std::isfinite(x_norm.value())) return {};
    if (x_norm.value() == 0) {
        copy(device, b, r);
        const double b_norm = A.comm().merged(norm(device, b)).value();
        return {b_norm, b_norm > 0 ? 1.0 : 0.0, b_norm};
    }
    const ResidualSize size = A.comm().merged(
        measure_residual(device, A.local(), A.with_halo(x), x_norm.largest.value, b.data(), r.data()));
    return {size.norm.value(), size.backward_error.value, size.norm.value()};
}

void run_cycles(DistributedMatrix<double>& A, std::span<const double> b, std::span<double> x,
                std::span<double> spare, const Cycles& cycles, Stopping& stopping, Recorder& recorder) {
    const Device& device = A.device();
    KrylovMethod<double>& method = cycles.method;
    const auto verify = [&] {
        Quality quality = true_residual(A, b, x, cycles.residual);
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
