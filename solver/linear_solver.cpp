#include "solver/linear_solver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/krylov/restarts.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/option_table.hpp"
#include "solver/precond/block_jacobi.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {
namespace {

// A longer cycle than the rows or the iteration limit would only hold memory.
int restart_for(GlobalIndex rows, const Options& options) {
    return static_cast<int>(std::clamp<GlobalIndex>(std::min<GlobalIndex>(rows, options.max_iters), 1, options.restart));
}

Precond choose_preconditioner(const CheckedMatrix& A) {
    if (A.block_size > 1) return Precond::block_jacobi;
    return 2 * A.survey.zero_diagonal.count > A.matrix.rows().total() ? Precond::none : Precond::jacobi;
}

std::unique_ptr<Preconditioner<double>> build(Precond kind, const CheckedMatrix& A) {
    if (kind == Precond::none) return nullptr;
    return std::make_unique<BlockJacobi<double>>(A.matrix, kind == Precond::jacobi ? 1 : A.block_size);
}

// The power of two that brings `size` near 1.
double inverse_scale(double size) { return size > 0 ? std::ldexp(1, -std::max(std::ilogb(size), -1000)) : 1; }

void require_memory(const Device& device, const RowBlock& A, const Options& options) {
    const double needed = bytes_for_solve(A.rows(), A.entries(), options);
    const auto available = static_cast<double>(device.bytes_available());
    if (needed > available)
        throw machine_error("the solve needs {} of {} memory on one rank, but {} is free; use more {} or a smaller --restart",
                            readable_bytes(needed), device.is_gpu() ? "GPU" : "host", readable_bytes(available),
                            device.is_gpu() ? "GPUs" : "nodes");
}

}  // namespace

struct LinearSolver::State {
    State(const Communicator& comm, const Device& device, DeviceRows rows, const Options& chosen)
        : options(chosen),
          A(take_in(comm, device, std::move(rows), options.block_size)),
          kind(options.precond == Precond::automatic ? choose_preconditioner(A) : options.precond),
          M(build(kind, A)),
          fill(M ? comm.sum(static_cast<double>(M->entries())) / std::max(1.0, 1.0 * A.matrix.total_entries()) : 0),
          gmres(A.matrix, M.get(), restart_for(A.matrix.rows().total(), options), options.flexible.value_or(false),
                M ? 1 : inverse_scale(A.survey.largest.value)),
          spare(device, A.matrix.rows().count()) {}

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
    Precond kind;
    std::unique_ptr<Preconditioner<double>> M;
    double fill;
    Gmres<double> gmres;
    Array<double> spare;
    double unreported_setup_seconds = 0;
};

LinearSolver::LinearSolver(const Communicator& comm, const Device& device, const RowBlock& A, const Options& options)
    : LinearSolver(comm, device, comm.collectively([&] {
          check_options(options);
          require_memory(device, A, options);
          return upload(device, A);
      }), options) {}

LinearSolver::LinearSolver(const Communicator& comm, const Device& device, DeviceRows A, const Options& options) {
    comm.collectively([&] {
        const Stopwatch setup;
        check_options(options);
        state_ = std::make_unique<State>(comm, device, std::move(A), options);
        device.wait();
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
        if (!std::isfinite(b_norm)) throw input_error("the norm of the right-hand side overflows; scale the system");
        if (b_norm == 0) set_zero(A.device(), x);

        Result result{.warnings = state.A.warnings, .preconditioner = name_of(state.kind), .fill = state.fill};
        if (state.M) result.warnings.insert(result.warnings.end(), state.M->warnings.begin(), state.M->warnings.end());
        Stopping stopping(state.options, b_norm);
        Recorder recorder(monitor, b_norm, result.history);
        run_cycles(A, b, x, state.spare, state.gmres, stopping, recorder);
        stopping.conclude(result);
        A.device().wait();
        result.setup_seconds = std::exchange(state.unreported_setup_seconds, 0);
        result.solve_seconds = solve.seconds();
        return result;
    });
}

int LinearSolver::block_size() const { return state_->A.block_size; }

double bytes_for_solve(GlobalIndex rows, GlobalIndex entries, const Options& options) {
    const int restart = restart_for(rows, options);
    // The basis, then b, x, the best iterate and a preconditioned vector.
    const int vectors = restart * (options.flexible.value_or(false) ? 2 : 1) + 1 + 4;
    return 12.0 * entries + (4 + 8.0 * vectors) * rows;
}

}  // namespace krylith
