#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include <krylith/krylith.hpp>

#include "drivers/cpp/settings.hpp"
#include "drivers/cpp/setup.hpp"
#include "kernels/callers_gpu.hpp"
#include "solver/callbacks.hpp"
#include "solver/comm/trials.hpp"
#include "solver/matrix/complex_rows.hpp"
#include "solver/memory_budget.hpp"
#include "solver/option_table.hpp"

namespace krylith {
namespace {

// The old matrix, if there is one, goes before the preconditioner is built, and leaves it its memory.
Demand demand_of(const Partition& rows, GlobalIndex entries, const Settings& options, const Setup* old) {
    const bool frees = old != nullptr && old->arrays.device().is_gpu();
    const double freed = frees ? static_cast<double>(old->arrays.device().peak_bytes()) : 0;
    return {rows.total(), std::max(bytes_for_solve(true, rows.count(), entries, options),
                                   gpu_bytes_wanted(rows.count(), entries, options) - freed)};
}

}  // namespace

struct Solver::State {
    Settings options;
    FrontEnd front_end;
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
        if (!function || !setup->may_use_gpu()) return function;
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
        return collectively(setup->comm, setup->may_use_gpu(), [&] {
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
            return setup->arrays.on_device(comm, on_callers_gpu(function), setup->length());
        };
        const Callbacks wrapped{on_device(callbacks.multiply), on_device(callbacks.precondition)};
        comm.agree();
        setup->gathered ? setup->gathered->set_callbacks(wrapped) : setup->solver->set_callbacks(wrapped);
        setup->has_operator = static_cast<bool>(callbacks.multiply);
        callbacks_changed = false;
    }
};

Solver::Solver(const Options& options) : state_(new State{Settings(options)}) {}
Solver::Solver(const Matrix& A, const Options& options) : Solver(options) { set_matrix(A); }
Solver::Solver(Solver&& other) noexcept = default;
Solver& Solver::operator=(Solver&& other) noexcept = default;
Solver::~Solver() = default;

Solver::State& Solver::state() {
    if (!state_) throw input_error("this solver has been moved from");
    if (state_->solving) throw input_error("a solver cannot be called from its own callback");
    return *state_;
}

FrontEnd& FrontEnd::of(Solver& solver) { return solver.state().front_end; }
LinearSolver& FrontEnd::core_of(Solver& solver) { return *solver.state().setup->solver; }

void FrontEnd::configure(Solver& solver, const Settings& options) {
    Solver::State& held = solver.state();
    if (held.setup) held.with_matrix("set_options", [&](Setup& setup) { setup.set_options(options); });
    held.options = options;
}

void FrontEnd::precondition(Solver& solver, std::span<const double> x, std::span<double> y, bool adjoint) {
    Solver::State& held = solver.state();
    held.with_matrix("precondition", [&](Setup& setup) {
        const CallersArrays& arrays = setup.arrays;
        held.pass_on_callbacks();
        if (setup.gathered) return setup.gathered->precondition(x, y, adjoint);
        Array<double> room, result(arrays.device(), y.size());
        setup.solver->precondition(arrays.on_device(x, room), result,
                                   adjoint ? Transpose::conjugate : Transpose::no);
        copy(arrays.device(), result, y);
        arrays.device().wait();
    });
}

void Solver::set_options(std::string_view text) {
    State& held = state();
    if (!held.setup) return krylith::set_options(held.options, text);
    held.with_matrix("set_options", [&](Setup& setup) {
        Settings own = held.options;
        krylith::set_options(own, text);
        setup.set_options(own);
        held.options = own;
    });
}

void Solver::set_matrix(const Matrix& A) {
    State& held = state();
    const FrontEnd& front_end = held.front_end;
    const Communicator comm = front_end.comm ? *front_end.comm : communicator_for(A.layout.comm);
    held.setup = held.collectively(comm, true, [&] {
        const std::string from_environment = front_end.reads_environment ? environment_options(comm) : "";
        const Settings options = in_force(comm, held.options, from_environment);
        const int parts = front_end.is_complex ? 2 : 1;
        require_same<std::string>(comm, front_end.is_complex ? "complex" : "real", "the kind of values");
        const Partition rows = Entries::partition_of(comm, A, parts),
                        worked = parts == 2 ? real_form(comm, rows) : rows;
        if (auto gathered =
                front_end.choose_device ? nullptr : GatheredSolver::if_wanted(comm, A, options, parts))
            return decltype(held.setup)(new Setup{.comm = comm,
                                                  .rows = rows,
                                                  .from_environment = from_environment,
                                                  .options = options,
                                                  .arrays = {Device::cpu(), A.layout},
                                                  .gathered = std::move(gathered),
                                                  .parts = parts});
        const GlobalIndex entries = parts * std::ssize(A.values);
        const Setup* old = held.setup.get();
        const Demand demand = demand_of(worked, entries, options, old);
        const auto [device, warning] = front_end.choose_device ? front_end.choose_device(demand)
                                                               : device_for(comm, A.layout, options, demand);
        if (old != nullptr) old->arrays.device().give_back_spare();
        require_memory(comm, device, worked.count(), entries, options);

        decltype(held.setup) setup(new Setup{comm, rows, from_environment, options, {device, A.layout}});
        setup->parts = parts;
        setup->device_warning = warning;
        setup->arrays.take_turn();
        setup->solver = std::make_unique<LinearSolver>(
            take_in_for(old != nullptr && old->solver ? taking_over_nccl(comm, old->solver->comm()) : comm,
                        device, setup->entries.take(setup->arrays, rows, A, parts), options),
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
        if (setup.gathered) return setup.gathered->update_values(values, reuse);
        Array<double> room;
        setup.solver->update_values_on_device(setup.entries.in_order(setup.arrays, values, room), reuse);
    });
}

void Solver::set_fields(std::span<const int> labels) {
    state().with_matrix("set_fields", [&](Setup& setup) {
        if (setup.gathered) return setup.gathered->set_fields(labels);
        setup.solver->set_fields(std::vector<double>(labels.begin(), labels.end()));
    });
}

void Solver::set_coordinates(int dimensions, std::span<const double> points) {
    state().with_matrix("set_coordinates", [&](Setup& setup) {
        require_same(setup.comm, dimensions, "dimensions");
        if (setup.gathered) return setup.gathered->set_coordinates(dimensions, points);
        std::vector<double> by_axis(points.size());
        const std::size_t count = dimensions > 0 ? points.size() / dimensions : 0;
        for (std::size_t i = 0; i < count; ++i)
            for (int axis = 0; axis < dimensions; ++axis)
                by_axis[axis * count + i] = points[i * dimensions + axis];
        setup.solver->set_coordinates(dimensions, by_axis);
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
        held.pass_on_callbacks();
        struct InSolve {
            bool& flag;
            ~InSolve() { flag = false; }
        } const until_the_end{held.solving = true};
        FrontEnd front_end = held.front_end;
        front_end.watch = held.on_callers_gpu(front_end.watch);
        return setup.solve(count, b, x, tolerance, held.on_callers_gpu(held.monitor), front_end);
    });
}

}  // namespace krylith
