#include "solver/forecast.hpp"

#include <algorithm>

#include "solver/attempt.hpp"
#include "solver/errors.hpp"
#include "solver/krylov/bicgstab.hpp"
#include "solver/krylov/cg.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/option_table.hpp"

namespace krylith {

Forecast forecast(const Communicator& comm, const Device& device, const RowBlock& A, const Options& options) {
    return comm.collectively([&] {
        CheckedMatrix checked = take_in(comm, device, upload(device, A), options.block_size);
        const Diagonal diagonal = checked.survey.zero_diagonal ? Diagonal{} : assess_diagonal(checked.matrix);
        Forecast found{.needs_matching = !diagonal.is_strong()};
        if (checked.survey.zero_diagonal && is_gatherable(checked.matrix, options))
            found.deficiency = explain_deficiency(checked.matrix);
        for (const Choice& choice : choices_for(checked, diagonal, options)) {
            if (choice.precond == Precond::lu && !Attempt(checked, diagonal, choice, options).flaw().empty())
                continue;
            found.preconditioner = name_of(choice.precond);
            found.reason = choice.reason;
            break;
        }
        return found;
    });
}

double bytes_for_solve(bool on_gpu, GlobalIndex rows, GlobalIndex entries, const Options& options) {
    const int restart = usable_restart(options.restart, rows, options.max_iters);
    // GMRES holds its basis and a preconditioned vector.
    int vectors = restart * (options.flexible.value_or(false) ? 2 : 1) + 2;
    if (options.method != Method::gmres)
        vectors = options.method == Method::cg ? Cg::vectors : Bicgstab::vectors;
    double method = 8.0 * vectors * rows;

    // Single-precision cycles copy the values, and the CPU slices that copy. They free it all before they go
    // over to double.
    const Precond M = options.precond;
    if (options.method == Method::gmres &&
        (M == Precond::none || M == Precond::jacobi || M == Precond::block_jacobi) &&
        cycles_in_single_precision(on_gpu, rows, options))
        method = std::max(method, (on_gpu ? 4.0 : 12.0) * entries + 4.0 * vectors * rows) + 8.0 * rows;

    const double paged_columns = on_gpu ? 2.0 * (entries + rows) : 0;
    return 12.0 * entries + 4.0 * rows + paged_columns + method +
           3 * 8.0 * rows;  // b, x and the best iterate
}

// The preconditioners' figures are about their peaks in set-up on the benchmark problems.
double gpu_bytes_wanted(GlobalIndex rows, GlobalIndex entries, const Options& options) {
    constexpr double kernels_and_pool =
        128e6;  // kernels are loaded at first use, and the pool grows in steps
    const Precond M = options.precond;
    const double preconditioner = M == Precond::automatic || M == Precond::amg ? 24.0 * entries + 200.0 * rows
                                  : M == Precond::ilut                         ? 120.0 * entries
                                                                               : 24.0 * entries;
    return bytes_for_solve(true, rows, entries, options) + preconditioner + kernels_and_pool;
}

// A node's ranks share its host memory, which is granted on trust: running out later would kill the job.
void require_memory(const Communicator& comm, const Device& device, GlobalIndex rows, GlobalIndex entries,
                    const Options& options) {
    const bool gpu = device.is_gpu();
    const auto available = static_cast<double>(device.bytes_available());
    const double mine = bytes_for_solve(gpu, rows, entries, options);
    const double needed = gpu ? mine : comm.node().sum(mine);
    if (needed > available)
        throw machine_error("the solve needs {} of {}, but {} is free; use more {}{}", readable_bytes(needed),
                            gpu ? "GPU memory on one rank" : "host memory on one node",
                            readable_bytes(available), gpu ? "GPUs" : "nodes",
                            options.method == Method::gmres ? " or a smaller --restart" : "");
}

}  // namespace krylith
