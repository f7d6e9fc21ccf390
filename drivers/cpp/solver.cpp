#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include <krylith/krylith.hpp>

#include "drivers/cpp/entries.hpp"
#include "drivers/cpp/files_read.hpp"
#include "drivers/cpp/settings.hpp"
#include "io/files.hpp"
#include "kernels/callers_gpu.hpp"
#include "solver/attempt.hpp"
#include "solver/comm/trials.hpp"
#include "solver/forecast.hpp"
#include "solver/linear_solver.hpp"
#include "solver/option_table.hpp"

namespace krylith {
namespace {

// A matrix that has been set, and all that goes with it.
struct Setup {
    Communicator comm;
    Partition rows;
    std::string from_environment;
    Options options;
    CallersArrays arrays;
    Entries entries;
    std::unique_ptr<LinearSolver> solver;
    std::string device_warning;
    std::string fault;  // after one, the ranks' solvers are out of step

    void require_vectors(const char* name, std::span<const double> vectors, int count) const {
        if (std::ssize(vectors) != GlobalIndex{rows.count()} * count)
            throw input_error("{} has {} values on rank {}, which owns {} rows{}", name, std::ssize(vectors),
                              comm.rank(), rows.count(),
                              count == 1 ? "" : fmt::format(" of each of {} vectors", count));
        arrays.require(name, vectors.data(), vectors.size());
    }

    // What happened goes into a warning: the caller needs its result more than the file.
    std::string save(std::span<const double> b, std::span<const double> x0,
                     const Tolerance& tolerance) const {
        Options replay = options;
        replay.rtol = tolerance.rtol.value_or(options.rtol);
        replay.atol = tolerance.atol.value_or(options.atol);
        const std::string path = std::exchange(replay.save_failure, "");
        try {
            comm.collectively([&] {
                if (comm.is_root()) require_not_read(path);
                io::write_contents(comm, path,
                                   {solver->rows_on_host(), Vectors{rows, 1, to_host(arrays.device(), b)},
                                    Vectors{rows, 1, to_host(arrays.device(), x0)}});
            });
        } catch (const Error& error) {
            return fmt::format("the system could not be saved: {}", error.what());
        }
        const std::string text = options_text(replay);
        return fmt::format("the system is saved in {}; replay it with krylith solve{}{}", path,
                           text.empty() ? "" : ", adding ", text);
    }
};

// The old matrix, if there is one, goes before the preconditioner is built, and leaves it its memory.
Demand demand_of(const Partition& rows, GlobalIndex entries, const Options& options, const Setup* old) {
    const bool frees = old != nullptr && old->arrays.device().is_gpu();
    const double freed = frees ? static_cast<double>(old->arrays.device().peak_bytes()) : 0;
    return {rows.total(), std::max(bytes_for_solve(true, rows.count(), entries, options),
                                   gpu_bytes_wanted(rows.count(), entries, options) - freed)};
}

// A GPU's arrays are freed with that GPU current.
struct DeleteOnItsDevice {
    void operator()(Setup* setup) const {
        const CallersGpu callers;
        try_to_make_current(ordinal_of(setup->arrays.device()));
        delete setup;
    }
};

}  // namespace

struct Solver::State {
    Options options;
    Callbacks callbacks;
    bool callbacks_changed = false;
    Monitor monitor;
    std::unique_ptr<Setup, DeleteOnItsDevice> setup;
    std::optional<CallersGpu> callers_gpu;  // during a call that may use a GPU
    bool solving = false;

    // Runs `work` collectively, and leaves the caller's GPU current.
    template <class Work>
    auto collectively(const Communicator& comm, bool may_use_gpu, const Work& work) {
        struct Restoring {
            std::optional<CallersGpu>& noted;
            ~Restoring() { noted.reset(); }
        } const at_the_end{callers_gpu};
        if (may_use_gpu) callers_gpu.emplace();
        try {
            return comm.collectively(work);
        } catch (const DeviceFault& fault) {
            if (setup) setup->fault = fault.what();
            throw machine_error("{}", fault.what());
        }
    }

    // The caller's function runs with the caller's GPU current, and may leave another so.
    template <class Function>
    Function on_callers_gpu(const Function& function) {
        if (!function || !setup->arrays.device().is_gpu()) return function;
        return [this, function](const auto&... arguments) {
            const CallersGpu solvers;
            callers_gpu->restore();
            return function(arguments...);
        };
    }

    // Runs `work` collectively, after the caller's work on its arrays.
    template <class Work>
    auto with_matrix(const char* call, const Work& work) {
        if (!setup) throw input_error("{} was called before the matrix was set", call);
        if (setup->comm.handle() != MPI_COMM_NULL && !mpi_is_running())
            throw input_error("{} was called after MPI had ended", call);
        return collectively(setup->comm, setup->arrays.device().is_gpu(), [&] {
            if (!setup->fault.empty())
                throw machine_error("{} was called after a fault; set the matrix again ({})", call,
                                    setup->fault);
            if (setup->comm.size() > 1) require_same<std::string>(setup->comm, call, "the call");
            setup->arrays.take_turn();
            try {
                return work(*setup);
            } catch (...) {
                setup->arrays.finish_after_error();
                throw;
            }
        });
    }

    void pass_on_callbacks() {
        const Communicator& comm = setup->comm;
        if (!comm.any(callbacks_changed)) return;
        require_same(comm, static_cast<bool>(callbacks.multiply), "whether an operator is set");
        require_same(comm, static_cast<bool>(callbacks.precondition), "whether a preconditioner is set");
        const auto on_device = [&](const Apply& function) {
            return setup->arrays.on_device(comm, on_callers_gpu(function), setup->rows.count());
        };
        const Callbacks wrapped{on_device(callbacks.multiply), on_device(callbacks.precondition)};
        comm.agree();
        setup->solver->set_callbacks(wrapped);
        callbacks_changed = false;
    }

    Result solve_one(std::span<const double> b, std::span<double> x, const SolveTerms& terms,
                     const Tolerance& tolerance) {
        const CallersArrays& arrays = setup->arrays;
        Array<double> b_room, x_room, x0;
        const std::span<const double> device_b = arrays.on_device(b, b_room);
        const std::span<double> device_x = arrays.on_device(x, x_room);
        const bool saves = !setup->options.save_failure.empty();
        if (saves) x0 = to_device(arrays.device(), device_x);

        struct Solving {
            bool& flag;
            ~Solving() { flag = false; }
        } const until_the_end{solving = true};
        Result result = setup->solver->solve_on_device(device_b, device_x, on_callers_gpu(monitor), terms);
        if (!setup->device_warning.empty()) result.warnings.push_back(setup->device_warning);
        if (arrays.need_copies()) {
            copy(arrays.device(), device_x, x);
            arrays.device().wait();
        }
        if (saves && !result.converged() && result.status != Status::interrupted)
            result.warnings.push_back(callbacks.multiply
                                          ? "the system could not be saved, since it has an operator"
                                          : setup->save(device_b, x0, tolerance));
        return result;
    }
};

Solver::Solver(const Options& options) : state_(new State{options}) {}
Solver::Solver(const Matrix& A, const Options& options) : Solver(options) { set_matrix(A); }
Solver::Solver(Solver&& other) noexcept = default;
Solver& Solver::operator=(Solver&& other) noexcept = default;
Solver::~Solver() = default;

Solver::State& Solver::state() {
    if (!state_) throw input_error("this solver has been moved from");
    if (state_->solving) throw input_error("a solver cannot be called from its own callback");
    return *state_;
}

void Solver::set_options(std::string_view text) {
    State& held = state();
    if (!held.setup) return krylith::set_options(held.options, text);
    held.with_matrix("set_options", [&](Setup& setup) {
        Options own = held.options;
        krylith::set_options(own, text);
        const Options used = in_force(setup.comm, own, setup.from_environment);
        setup.comm.agree();
        const Options& before = setup.options;
        if (used.device != before.device || used.transport != before.transport ||
            used.reproducible != before.reproducible)
            throw input_error("the options device, transport and reproducible must be set before the matrix");
        setup.solver->set_options(used);
        setup.options = used;
        held.options = own;
    });
}

void Solver::set_matrix(const Matrix& A) {
    State& held = state();
    const Communicator comm = communicator_for(A.layout.comm);
    held.setup = held.collectively(comm, true, [&] {
        const std::string from_environment = environment_options(comm);
        const Options options = in_force(comm, held.options, from_environment);
        const Partition rows = Entries::partition_of(comm, A);
        const Setup* old = held.setup.get();
        const auto [device, warning] =
            device_for(comm, A.layout, options, demand_of(rows, std::ssize(A.values), options, old));
        if (old != nullptr) old->arrays.device().give_back_spare();
        require_memory(comm, device, rows.count(), std::ssize(A.values), options);

        decltype(held.setup) setup(new Setup{comm, rows, from_environment, options, {device, A.layout}});
        setup->device_warning = warning;
        setup->arrays.take_turn();
        setup->solver = std::make_unique<LinearSolver>(
            take_in_for(old != nullptr ? taking_over_nccl(comm, old->solver->comm()) : comm, device,
                        setup->entries.take(setup->arrays, rows, A), options),
            options);
        device.wait();
        return setup;
    });
    held.callbacks_changed = true;
}

void Solver::update_values(std::span<const double> values, Reuse reuse) {
    state().with_matrix("update_values", [&](Setup& setup) {
        if (reuse < Reuse::automatic || reuse > Reuse::nothing)
            throw input_error("reuse is {}, which is none of its choices", static_cast<int>(reuse));
        constexpr std::array names{"automatic", "preconditioner", "analysis", "nothing"};
        require_same<std::string>(setup.comm, names[static_cast<int>(reuse)], "reuse");
        Array<double> room;
        setup.solver->update_values_on_device(setup.entries.in_order(setup.arrays, values, room), reuse);
    });
}

void Solver::set_operator(Apply multiply) {
    state().callbacks.multiply = std::move(multiply);
    state().callbacks_changed = true;
}

void Solver::set_preconditioner(Apply precondition) {
    state().callbacks.precondition = std::move(precondition);
    state().callbacks_changed = true;
}

void Solver::set_monitor(Monitor monitor) { state().monitor = std::move(monitor); }

Result Solver::solve(std::span<const double> b, std::span<double> x, const Tolerance& tolerance) {
    return std::move(solve(1, b, x, tolerance).front());
}

std::vector<Result> Solver::solve(int count, std::span<const double> b, std::span<double> x,
                                  const Tolerance& tolerance) {
    State& held = state();
    return held.with_matrix("solve", [&](Setup& setup) {
        if (count < 1) throw input_error("count must be 1 or more, not {}", count);
        require_same(setup.comm, count, "count");
        setup.require_vectors("b", b, count);
        setup.require_vectors("x", x, count);
        const std::less<const double*> before;
        if (before(b.data(), x.data() + x.size()) && before(x.data(), b.data() + b.size()))
            throw input_error("b and x overlap; x needs an array of its own");
        require_tolerance(setup.comm, tolerance.rtol, "rtol");
        require_tolerance(setup.comm, tolerance.atol, "atol");

        SolveTerms terms{tolerance.rtol, tolerance.atol};
        Array<double> weights_room;
        if (setup.comm.any(!tolerance.weights.empty())) {
            setup.require_vectors("weights", tolerance.weights, 1);
            terms.weights = setup.arrays.on_device(tolerance.weights, weights_room);
        }
        held.pass_on_callbacks();

        const std::size_t rows = setup.rows.count();
        // A refusal must come before any x has changed.
        for (int k = 1; k < count; ++k) {
            Array<double> b_room, x_room;
            setup.solver->check_vectors(setup.arrays.on_device(b.subspan(k * rows, rows), b_room),
                                        setup.arrays.on_device(x.subspan(k * rows, rows), x_room), terms);
        }
        std::vector<Result> results;
        results.reserve(count);
        for (int k = 0; k < count; ++k) {
            if (k > 0 && results.back().status == Status::interrupted)
                results.push_back(untried(results.back()));
            else
                results.push_back(
                    held.solve_one(b.subspan(k * rows, rows), x.subspan(k * rows, rows), terms, tolerance));
        }
        return results;
    });
}

}  // namespace krylith
