#include "solver/krylov/restarts.hpp"

#include <cmath>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"

namespace krylith {
namespace {

Quality true_residual(DistributedMatrix<double>& A, std::span<const double> b, std::span<const double> x,
                      std::span<double> r) {
    const Device& device = A.device();
    const Norm x_norm = A.comm().merged(norm(device, x));
    if (!std::isfinite(x_norm.value())) return {};
    if (x_norm.value() == 0) {
        copy(device, b, r);
        const double b_norm = A.comm().merged(norm(device, b)).value();
        return {b_norm, b_norm > 0 ? 1.0 : 0.0};
    }
    const ResidualSize size = A.comm().merged(
        measure_residual(device, A.local(), A.with_halo(x), x_norm.largest.value, b.data(), r.data()));
    return {size.norm.value(), size.backward_error.value};
}

}  // namespace

void run_cycles(DistributedMatrix<double>& A, std::span<const double> b, std::span<double> x,
                std::span<double> spare, Gmres<double>& gmres, Stopping& stopping, Recorder& recorder) {
    const Device& device = A.device();
    const std::span<double> r = gmres.residual();
    Quality now = true_residual(A, b, x, r);
    bool x_is_best = true;
    stopping.observe(now);
    recorder.recomputed(0, now.residual);

    while (stopping.go_on()) {
        const double start = now.residual;
        divide<double, double>(device, r, start, r);
        const StepReport cycle = gmres.iterate(stopping.next_goal(gmres.restart()), [&](double reduction) {
            recorder.estimated(reduction * start);
        });
        if (x_is_best) copy(device, x, spare);
        add_scaled(device, start * gmres.scale(), gmres.correction(cycle.columns), x);
        if (recorder.asked_to_stop(A.comm())) stopping.interrupt();

        now = true_residual(A, b, x, r);
        x_is_best = stopping.observe(now, cycle);
        recorder.recomputed(stopping.iterations(), now.residual);
    }
    if (!x_is_best) copy(device, spare, x);
}

}  // namespace krylith
