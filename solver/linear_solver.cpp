#include "solver/linear_solver.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/comm/transport.hpp"
#include "solver/errors.hpp"
#include "solver/forecast.hpp"
#include "solver/krylov/error_estimate.hpp"
#include "solver/krylov/sums.hpp"
#include "solver/ladder.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/option_table.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {

struct LinearSolver::State {
    State(CheckedMatrix checked, Options chosen)
        : options(std::move(chosen)),
          A(std::move(checked)),
          ladder(A, options, callbacks),
          spare(A.matrix.device(), A.matrix.rows().count()) {}

    // Climbs the ladder until the system is solved or there is nothing stronger.
    void iterate(const Equations& equations, std::span<double> x, Stopping& stopping, Recorder& recorder) {
        for (Attempt* attempt = ladder.current(); attempt != nullptr;) {
            stopping.begin_attempt(ladder.leash(stopping.digits_wanted()));
            Profile& profile = A.matrix.comm().link()->profile;
            profile.start();
            run_cycles(equations, x, spare, attempt->cycles(), stopping, recorder);
            profile.stop();
            require_callbacks_ran();
            if (!ladder.should_climb(stopping)) return;
            attempt = changing_ladder([&] { return ladder.climb(stopping.iterations_of_attempt()); });
        }
        if (stopping.iterations() > 0) return;
        const Quality start = true_residual(equations, x, spare);
        require_callbacks_ran();
        stopping.observe(start);
        stopping.give_up(Status::breakdown);
        recorder.recomputed(0, start.residual);
    }

    // A failure halfway leaves an attempt that no rank can use.
    template <class Work>
    auto changing_ladder(const Work& work) -> decltype(work()) {
        try {
            return A.matrix.comm().collectively(work);
        } catch (...) {
            ladder.reset();
            throw;
        }
    }

    // Within a cycle the other ranks could not hear of an exception. NaN ends the cycles on all of them.
    Apply guarded(const Apply& callback, const char* name) {
        if (!callback) return {};
        return [this, callback, name](std::span<const double> x, std::span<double> y) {
            try {
                callback(x, y);
            } catch (const DeviceFault&) {
                throw;  // which has its own way to the other ranks
            } catch (const std::exception& error) {
                if (callback_failure.empty())
                    callback_failure = fmt::format("the {} failed: {}", name, error.what());
            } catch (...) {
                if (callback_failure.empty()) callback_failure = fmt::format("the {} failed", name);
            }
            if (!callback_failure.empty()) A.matrix.device().set_bytes(y.data(), 0xff, y.size_bytes());
        };
    }

    void require_callbacks_ran() {
        if (!callback_failure.empty()) throw Error(ErrorKind::input, callback_failure);
        if (callbacks.multiply || callbacks.precondition) A.matrix.comm().agree();
    }

    // Unasked, only where it takes little time and the caller has not waived accuracy.
    bool wants_error_estimate(const Attempt& attempt) const {
        if (callbacks.multiply) return false;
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
        require_callbacks_ran();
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

    void require_weights(std::span<const double> weights) const {
        if (const Occurrences bad = find_bad_weights(A.matrix.device(), weights, A.matrix.rows().first()))
            throw input_error("weights must be positive and finite, and are not at row {} (counting from 1)",
                              bad.first + 1);
    }

    Options options;
    Callbacks callbacks;
    std::string callback_failure;  // the first in this solve
    CheckedMatrix A;
    Ladder ladder;
    Array<double> spare;
    double unreported_setup_seconds = 0;
};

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
        state_->ladder.current();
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

Result LinearSolver::solve_on_device(std::span<const double> b, std::span<double> x, const Monitor& monitor,
                                     const SolveTerms& terms) {
    State& state = *state_;
    DistributedMatrix<double>& A = state.A.matrix;
    return A.comm().collectively([&] {
        const Stopwatch solve;
        state.require_vector("the right-hand side", b);
        state.require_vector("the initial guess", x);
        if (terms.weights) state.require_weights(*terms.weights);
        const Equations equations{standing_for(A, state.callbacks.multiply), b, terms.weights};
        const double b_norm = equations.norm_of(b);
        if (!std::isfinite(b_norm))
            throw input_error("the norm of the right-hand side overflows; scale the system");
        if (b_norm == 0 && terms.weights && length(equations.A, b) > 0)
            throw input_error("the right-hand side times the weights underflows; scale the weights");
        if (b_norm == 0) set_zero(A.device(), x);

        const bool has_matrix = !state.callbacks.multiply;
        Options rules = state.options;
        rules.rtol = terms.rtol.value_or(rules.rtol);
        rules.atol = terms.atol.value_or(rules.atol);
        rules.max_iters = terms.max_iters.value_or(rules.max_iters);
        if (!has_matrix) rules.backward_tol = 0;
        state.callback_failure.clear();

        Result result;
        if (has_matrix) result.warnings = state.A.warnings;
        Stopping stopping(rules, b_norm);
        Recorder recorder(monitor, b_norm, result.history);
        recorder.on_best_iterate = terms.on_best_iterate;
        state.iterate(equations, x, stopping, recorder);
        stopping.conclude(result);
        if (!has_matrix) result.backward_error = NAN;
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

void LinearSolver::update_values_on_device(std::span<const double> values, Reuse reuse) {
    State& state = *state_;
    state.A.matrix.comm().collectively([&] {
        const Stopwatch setup;
        replace_values(state.A, values);
        state.changing_ladder([&] { state.ladder.update(reuse); });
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
    state_->callbacks = {state_->guarded(callbacks.multiply, "operator"),
                         state_->guarded(callbacks.precondition, "preconditioner")};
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
