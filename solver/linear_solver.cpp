#include "solver/linear_solver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/comm/transport.hpp"
#include "solver/errors.hpp"
#include "solver/forecast.hpp"
#include "solver/krylov/sums.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/option_table.hpp"
#include "solver/solving.hpp"
#include "solver/stages.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {
namespace {

void require_vector(const DistributedMatrix<double>& A, const char* name, std::span<const double> vector) {
    const Partition& rows = A.rows();
    if (std::ssize(vector) != rows.count())
        throw input_error("{} has {} values on rank {}, which owns {} rows", name, vector.size(),
                          A.comm().rank(), rows.count());
    if (const Occurrences bad = find_non_finite(A.device(), vector, rows.first()))
        throw input_error("{} holds {} at row {} (counting from 1)", name,
                          value_at(A.device(), &vector[bad.first - rows.first()]), bad.first + 1);
}

void require_weights(const DistributedMatrix<double>& A, std::span<const double> weights) {
    if (const Occurrences bad = find_bad_weights(A.device(), weights, A.rows().first()))
        throw input_error("weights must be positive and finite, and are not at row {} (counting from 1)",
                          bad.first + 1);
}

}  // namespace

LinearSolver::LinearSolver(const Communicator& comm, const Device& device, const RowBlock& A,
                           const Options& options)
    : LinearSolver(comm, device, comm.collectively([&] {
          check_options(options);
          require_memory(comm, device, A.rows(), A.entries(), options);
          return upload(device, A);
      }),
                   options) {}

LinearSolver::LinearSolver(const Communicator& comm, const Device& device, DeviceRows A,
                           const Options& options) {
    comm.collectively([&] {
        const Stopwatch setup;
        check_options(options);
        state_ = std::make_unique<State>(take_in_for(comm, device, std::move(A), options), options);
        try {
            state_->changing_ladder([&] { state_->ladder.current(); });
        } catch (const Error&) {
            if (!stages_were_stopped(comm)) throw;
        }
        device.wait();
        state_->ladder.take_seconds();
        state_->unreported_setup_seconds = setup.seconds();
    });
}

LinearSolver::LinearSolver(CheckedMatrix A, const Options& options)
    : state_(std::make_unique<State>(std::move(A), options)) {}

LinearSolver::~LinearSolver() = default;

Result LinearSolver::solve(std::span<const double> b, std::span<double> x, const Monitor& monitor,
                           const SolveTerms& terms) {
    const Device& device = state_->A.matrix.device();
    if (!device.is_gpu()) return solve_on_device(b, x, monitor, terms);
    return state_->A.matrix.comm().collectively([&] {
        Array<double> x_on_device = to_device(device, x);
        Result result = solve_on_device(to_device(device, b), x_on_device, monitor, terms);
        copy(device, x_on_device, x);
        device.wait();
        return result;
    });
}

double LinearSolver::check_vectors(std::span<const double> b, std::span<const double> x,
                                   const SolveTerms& terms) {
    DistributedMatrix<double>& A = state_->A.matrix;
    require_vector(A, "the right-hand side", b);
    require_vector(A, "the initial guess", x);
    if (terms.weights) require_weights(A, *terms.weights);
    const Equations equations{standing_for(A, state_->callbacks.multiply), b, terms.weights};
    const double b_norm = equations.norm_of(b);
    if (!std::isfinite(b_norm))
        throw input_error("the norm of the right-hand side overflows; scale the system");
    if (b_norm == 0 && terms.weights && length(equations.A, b) > 0)
        throw input_error("the right-hand side times the weights underflows; scale the weights");
    return b_norm;
}

Result LinearSolver::solve_on_device(std::span<const double> b, std::span<double> x, const Monitor& monitor,
                                     const SolveTerms& terms) {
    State& state = *state_;
    DistributedMatrix<double>& A = state.A.matrix;
    return A.comm().collectively([&] {
        const Stopwatch solve;
        const double b_norm = check_vectors(b, x, terms);
        const Equations equations{standing_for(A, state.callbacks.multiply), b, terms.weights};
        if (b_norm == 0) set_zero(A.device(), x);

        Options rules = state.options;
        rules.rtol = terms.rtol.value_or(rules.rtol);
        rules.atol = terms.atol.value_or(rules.atol);
        rules.max_iters = terms.max_iters.value_or(rules.max_iters);

        Result result;
        Recorder recorder(monitor, b_norm, result.history);
        recorder.on_best_iterate = terms.on_best_iterate;
        Solving solving(state, rules, equations, b_norm, x, recorder);
        solving.iterate();
        solving.judge(result);
        result.history.shrink_to_fit();
        A.device().wait();
        const double later_setup = state.ladder.take_seconds();
        result.setup_seconds = std::exchange(state.unreported_setup_seconds, 0) + later_setup;
        result.solve_seconds = solve.seconds() - later_setup;
        return result;
    });
}

void LinearSolver::update_values_on_device(std::span<const double> values, Reuse reuse) {
    State& state = *state_;
    state.A.matrix.comm().collectively([&] {
        const Stopwatch setup;
        state.A.matrix.comm().agree();  // or a refusal on another rank would be caught below
        try {
            state.A.matrix.comm().collectively([&] {
                if (reuse == Reuse::nothing) state.equilibration.forget();
                state.equilibration.expect_new_values();
            });
        } catch (const Error&) {
            state.equilibration.forget();
        }
        replace_values(state.A, values);
        state.estimator.note_new_values();
        // The values are in, so the call has taken effect. What cannot be refreshed is left to the next
        // solve.
        try {
            state.changing_ladder([&] { state.ladder.update(reuse); });
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
        }
        state.A.matrix.device().wait();
        state.ladder.take_seconds();
        state.unreported_setup_seconds += setup.seconds();
    });
}

void LinearSolver::set_options(const Options& options) {
    State& state = *state_;
    const GlobalIndex rows = state.A.matrix.rows().total();
    const auto bearing_on_analysis = [&](Options all) {
        all.max_iters =
            usable_restart(longest_cycle, std::min<GlobalIndex>(rows, 4L * all.restart), all.max_iters);
        all.rtol = all.atol = 0;
        all.backward_tol.reset();
        all.estimate_error.reset();
        all.save_failure.clear();
        return options_text(all);
    };
    if (state.options.block_size && !options.block_size)
        throw input_error("block-size can be set to auto only before the matrix");
    if (options.block_size) state.A.block_size = checked_block_size(rows, *options.block_size);
    if (bearing_on_analysis(options) != bearing_on_analysis(state.options)) state.ladder.reset();
    state.options = options;
}

void LinearSolver::set_callbacks(const Callbacks& callbacks) {
    const Device& device = state_->A.matrix.device();
    state_->callbacks = {guarded(callbacks.multiply, "operator", device, state_->callback_failure),
                         guarded(callbacks.precondition, "preconditioner", device, state_->callback_failure)};
    state_->ladder.reset();
}

RowBlock LinearSolver::rows_on_host() const { return to_row_block(state_->A.matrix); }

const Communicator& LinearSolver::comm() const { return state_->A.matrix.comm(); }

int LinearSolver::block_size() const { return state_->A.block_size; }

CheckedMatrix take_in_for(const Communicator& comm, const Device& device, DeviceRows A,
                          const Options& options) {
    return take_in(connect(comm, device, options.transport),
                   options.reproducible ? device.reproducible() : device, std::move(A), options.block_size);
}

Result untried(const Result& previous) {
    return {.status = Status::interrupted,
            .explanation = "the run was stopped before every right-hand side had been tried",
            .relative_residual = NAN,
            .backward_error = NAN,
            .preconditioner = previous.preconditioner,
            .choice = previous.choice,
            .fill = previous.fill,
            .levels = previous.levels,
            .partition = previous.partition,
            .imbalance = previous.imbalance,
            .halo = previous.halo};
}

}  // namespace krylith
