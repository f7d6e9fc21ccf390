#include "solver/krylov/error_estimate.hpp"

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {

std::optional<double> estimate_error(DistributedMatrix<double>& A, std::span<const double> b,
                                     std::span<const double> x, const Cycles& cycles, int max_iters) {
    const Device& device = A.device();
    true_residual({A, b}, x, cycles.residual);
    add_rounding_noise(device, A.local(), A.with_halo(x), b.data(), A.rows().first(), cycles.residual.data());
    A.comm().agree();
    cycles.system.to_working(cycles.residual, cycles.method.residual());

    // Judged on the working system, where every row counts: a small one can carry most of the error.
    DistributedMatrix<double>& working = cycles.system.matrix();
    const Array<double> rhs = to_device(device, cycles.method.residual());
    Array<double> d = zeros<double>(device, rhs.size()), spare(device, rhs.size());
    Array<double> error = zeros<double>(device, x.size());
    const double rhs_length = length(A, rhs);
    if (rhs_length == 0) return 0;
    Stopping stopping({.rtol = 1e-3, .backward_tol = 0, .max_iters = max_iters}, rhs_length);
    const Monitor none;
    std::vector<double> history;
    Recorder recorder(none, rhs_length, history);
    run_cycles({working, rhs}, d, spare, {WorkingSystem(working), cycles.method, cycles.method.residual()},
               stopping, recorder);
    // Even a looser solve gives the order of magnitude.
    if (!(stopping.best().residual <= 0.1 * rhs_length)) return {};
    cycles.system.add_correction(1, d, error);
    const double error_length = length(A, error), x_length = length(A, x);
    return x_length > 0 ? error_length / x_length : 1;
}

}  // namespace krylith
