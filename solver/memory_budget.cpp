#include "solver/memory_budget.hpp"

#include <algorithm>

#include "solver/core/registry.hpp"
#include "solver/errors.hpp"
#include "solver/krylov/methods.hpp"
#include "solver/policy/choices.hpp"

namespace krylith {
namespace {

bool may_use_gmres(const Options& options) {
    return options.method == Method::gmres || options.method == Method::automatic;
}

}  // namespace

double bytes_for_solve(bool on_gpu, GlobalIndex rows, GlobalIndex entries, const Settings& options) {
    const int vectors = vectors_held(options, usable_restart(options.restart, rows, options.max_iters),
                                     options.flexible.value_or(false));
    double method = 8.0 * vectors * rows;

    // Single-precision cycles need a float copy of the values, and on the CPU its sliced ELL form too. Both
    // are freed before a switch to double, so only the larger need counts.
    if (may_use_gmres(options) && !depends_on_diagonal(options) &&
        cycles_in_single_precision(on_gpu, rows, options))
        method = std::max(method, (on_gpu ? 4.0 : 12.0) * entries + 4.0 * vectors * rows) + 8.0 * rows;

    const double paged_columns = on_gpu ? 2.0 * (entries + rows) : 0;
    return 12.0 * entries + 4.0 * rows + paged_columns + method +
           3 * 8.0 * rows;  // b, x and the best iterate
}

double gpu_bytes_wanted(GlobalIndex rows, GlobalIndex entries, const Settings& options) {
    constexpr double kernels_and_pool =
        128e6;  // kernels are loaded at first use, and the pool grows in steps
    const MatrixSize size{static_cast<double>(rows), static_cast<double>(entries)};
    const double preconditioner = estimate(size, likely_choice(options)).on_device;
    const double working_matrix = 24 * size.entries;  // while it is made
    return bytes_for_solve(true, rows, entries, options) + std::max(preconditioner, working_matrix) +
           kernels_and_pool;
}

// Half is left for the solver's first lane, a stronger preconditioner and the rest of the program.
int spare_lanes(const DistributedMatrix<double>& A, int restart, const Options& options, int wanted) {
    constexpr int beside_method = 12;  // b, x, the best iterate, and the preconditioner's workspace
    const int vectors =
        vectors_held(options, usable_restart(restart, A.rows().total(), options.max_iters), true) +
        beside_method;
    const double mine = 8.0 * vectors * A.rows().count();
    const double each = A.device().is_gpu() ? mine : A.comm().node().sum(mine);
    const double fit = each > 0 ? 0.5 * static_cast<double>(A.device().bytes_available()) / each : wanted;
    return A.comm().min(static_cast<int>(std::min<double>(fit, wanted)));
}

// A node's ranks share its host memory, which Linux overcommits: running out later would kill the job.
void require_memory(const Communicator& comm, const Device& device, GlobalIndex rows, GlobalIndex entries,
                    const Settings& options) {
    const bool gpu = device.is_gpu();
    const auto available = static_cast<double>(device.bytes_available());
    const double mine = bytes_for_solve(gpu, rows, entries, options);
    const double needed = gpu ? mine : comm.node().sum(mine);
    if (needed > available)
        throw machine_error("the solve needs {} of {}, but {} is free; use more {}{}", readable_bytes(needed),
                            gpu ? "GPU memory on one rank" : "host memory on one node",
                            readable_bytes(available), gpu ? "GPUs" : "nodes",
                            may_use_gmres(options) ? " or a smaller --restart" : "");
}

}  // namespace krylith
