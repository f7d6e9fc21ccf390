#include "solver/linear_solver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/krylov/bicgstab.hpp"
#include "solver/krylov/cg.hpp"
#include "solver/krylov/error_estimate.hpp"
#include "solver/ladder.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/option_table.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {
namespace {

// A node's ranks share its host memory, which is granted on trust: running out later would kill the job.
void require_memory(const Communicator& comm, const Device& device, const RowBlock& A,
                    const Options& options) {
    const bool gpu = device.is_gpu();
    const auto available = static_cast<double>(device.bytes_available());
    const double mine = bytes_for_solve(A.rows(), A.entries(), options);
    const double needed = gpu ? mine : comm.node().sum(mine);
    if (needed > available)
        throw machine_error("the solve needs {} of {}, but {} is free; use more {}{}", readable_bytes(needed),
                            gpu ? "GPU memory on one rank" : "host memory on one node",
                            readable_bytes(available), gpu ? "GPUs" : "nodes",
                            options.method == Method::gmres ? " or a smaller --restart" : "");
}

}  // namespace

struct LinearSolver::State {
    State(const Communicator& comm, const Device& device, DeviceRows rows, const Options& chosen)
        : options(chosen),
          A(take_in(comm, device, std::move(rows), options.block_size)),
          ladder(A, options),
          spare(device, A.matrix.rows().count()) {
        if (options.method == Method::cg) require_symmetric(A.matrix);
        ladder.current();
    }

    // Climbs the ladder until the system is solved or there is nothing stronger.
    void iterate(std::span<const double> b, std::span<double> x, Stopping& stopping, Recorder& recorder) {
        for (Attempt* attempt = ladder.current(); attempt != nullptr;) {
            const int before = stopping.iterations();
            stopping.begin_attempt(ladder.patience());
            run_cycles(A.matrix, b, x, spare, attempt->cycles(), stopping, recorder);
            if (!stopping.needs_help() || !ladder.has_stronger()) return;
            attempt = ladder.climb(stopping.iterations() - before);
        }
        if (stopping.iterations() > 0) return;
        const Quality start = true_residual(A.matrix, b, x, spare);
        stopping.observe(start);
        stopping.give_up(Status::breakdown);
        recorder.recomputed(0, start.residual);
    }

    // Unasked, only where it takes little time and the caller has not waived accuracy.
    bool wants_error_estimate(const Attempt& attempt) const {
        const bool small = relies_on_diagonal(attempt.kind()) && A.matrix.total_entries() <= 1'000'000;
        return options.estimate_error.value_or(backward_tolerance(options) > 0 &&
                                               (attempt.kind() == Precond::lu || small));
    }

    void add_error_estimate(std::span<const double> b, std::span<const double> x, Result& result) {
        Attempt* attempt = ladder.built();
        if (attempt == nullptr || !result.converged() || !wants_error_estimate(*attempt)) return;
        if (attempt->found_singular()) {
            result.error_estimate = 1;  // any null vector may be added, and a warning has said so
            return;
        }
        const int max_iters = std::max(300, std::min(result.iterations, 100'000) * 2);
        result.error_estimate = estimate_error(A.matrix, b, x, attempt->cycles(), max_iters);
        if (!result.error_estimate)
            result.warnings.emplace_back(
                "the error could not be estimated; the matrix may be singular or nearly so");
        else if (*result.error_estimate > 1e-4)
            result.warnings.push_back(
                fmt::format("few digits may be right: the relative error is estimated at {:.0e}; {}",
                            *result.error_estimate,
                            result.backward_error > 1e-14 ? "a smaller --rtol may help"
                                                          : "the matrix is ill-conditioned"));
    }

    void require_vector(const char* name, std::span<const double> vector) const {
        const Partition& rows = A.matrix.rows();
        if (std::ssize(vector) != rows.count())
            throw input_error("{} has {} values on rank {}, which owns {} rows", name, vector.size(),
                              A.matrix.comm().rank(), rows.count());
        if (const Occurrences bad = find_non_finite(A.matrix.device(), vector, rows.first()))
            throw input_error("{} holds {} at row {} (counting from 1)", name,
                              value_at(A.matrix.device(), &vector[bad.first - rows.first()]), bad.first + 1);
    }

    Options options;
    CheckedMatrix A;
    Ladder ladder;
    Array<double> spare;
    double unreported_setup_seconds = 0;
};

LinearSolver::LinearSolver(const Communicator& comm, const Device& device, const RowBlock& A,
                           const Options& options)
    : LinearSolver(comm, device, comm.collectively([&] {
          check_options(options);
          require_memory(comm, device, A, options);
          return upload(device, A);
      }),
                   options) {}

LinearSolver::LinearSolver(const Communicator& comm, const Device& device, DeviceRows A,
                           const Options& options) {
    comm.collectively([&] {
        const Stopwatch setup;
        check_options(options);
        state_ = std::make_unique<State>(comm, device, std::move(A), options);
        device.wait();
        state_->ladder.take_seconds();
        state_->unreported_setup_seconds = setup.seconds();
    });
}

LinearSolver::~LinearSolver() = default;

Result LinearSolver::solve(std::span<const double> b, std::span<double> x, const Monitor& monitor) {
    const Device& device = state_->A.matrix.device();
    if (!device.is_gpu()) return solve_on_device(b, x, monitor);
    return state_->A.matrix.comm().collectively([&] {
        Array<double> x_on_device = to_device(device, x);
        Result result = solve_on_device(to_device(device, b), x_on_device, monitor);
        copy(device, x_on_device, x);
        device.wait();
        return result;
    });
}

Result LinearSolver::solve_on_device(std::span<const double> b, std::span<double> x, const Monitor& monitor) {
    State& state = *state_;
    DistributedMatrix<double>& A = state.A.matrix;
    return A.comm().collectively([&] {
        const Stopwatch solve;
        state.require_vector("the right-hand side", b);
        state.require_vector("the initial guess", x);
        const double b_norm = A.comm().merged(norm(A.device(), b)).value();
        if (!std::isfinite(b_norm))
            throw input_error("the norm of the right-hand side overflows; scale the system");
        if (b_norm == 0) set_zero(A.device(), x);

        Result result{.warnings = state.A.warnings};
        Stopping stopping(state.options, b_norm);
        Recorder recorder(monitor, b_norm, result.history);
        state.iterate(b, x, stopping, recorder);
        stopping.conclude(result);
        result.history.shrink_to_fit();
        state.ladder.describe(result);
        state.add_error_estimate(b, x, result);
        A.device().wait();
        const double later_setup = state.ladder.take_seconds();
        result.setup_seconds = std::exchange(state.unreported_setup_seconds, 0) + later_setup;
        result.solve_seconds = solve.seconds() - later_setup;
        return result;
    });
}

void LinearSolver::update_values_on_device(std::span<const double> values) {
    State& state = *state_;
    state.A.matrix.comm().collectively([&] {
        const Stopwatch setup;
        replace_values(state.A, values);
        state.ladder.refresh();
        state.A.matrix.device().wait();
        state.ladder.take_seconds();
        state.unreported_setup_seconds += setup.seconds();
    });
}

int LinearSolver::block_size() const { return state_->A.block_size; }

Forecast forecast(const Communicator& comm, const Device& device, const RowBlock& A, const Options& options) {
    return comm.collectively([&] {
        CheckedMatrix checked = take_in(comm, device, upload(device, A), options.block_size);
        const Diagonal diagonal = assess_diagonal(checked);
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

double bytes_for_solve(GlobalIndex rows, GlobalIndex entries, const Options& options) {
    const int restart = usable_restart(options.restart, rows, options.max_iters);
    // GMRES holds its basis and a preconditioned vector.
    int vectors = restart * (options.flexible.value_or(false) ? 2 : 1) + 2;
    if (options.method != Method::gmres)
        vectors = options.method == Method::cg ? Cg::vectors : Bicgstab::vectors;
    vectors += 3;  // b, x and the best iterate
    return 12.0 * entries + (4 + 8.0 * vectors) * rows;
}

}  // namespace krylith
