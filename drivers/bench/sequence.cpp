#include "drivers/bench/sequence.hpp"

#include <algorithm>
#include <cmath>

#include <krylith/krylith.hpp>

#include "solver/errors.hpp"

namespace krylith::bench {
namespace {

constexpr int later_steps = 8;

// The problem's pattern as a caller on this device would hold it.
class Caller {
public:
    explicit Caller(const Setting& setting)
        : setting_(setting),
          row_start_(to_device(setting.device, setting.system->A.row_start)),
          column_(to_device(setting.device, setting.system->A.column)) {}

    Solver solver_for(const Array<double>& values, Options options) const {
        const bool gpu = setting_.device.is_gpu();
        options.device = gpu ? DeviceKind::gpu : DeviceKind::cpu;
        const Layout layout{.comm = setting_.comm.size() > 1 ? setting_.comm.handle() : MPI_COMM_NULL,
                            .on_gpu = gpu};
        setting_.device.wait();
        return Solver(Matrix::csr(row_start_, column_, values, layout), options);
    }

private:
    const Setting& setting_;
    Array<Index> row_start_;
    Array<GlobalIndex> column_;
};

// A u + b u = heat b exp(u), row by row. At heat 1 its first Newton step is the problem itself, and on bratu
// it is the ignition problem with lambda = 2 heat.
class Ignition {
public:
    explicit Ignition(const Setting& setting)
        : system_(*setting.system), A_(matrix_of(setting)), u_(system_.A.rows()) {}

    struct Step {
        Array<double> jacobian, residual;
    };
    Step linearised(double heat) {
        const Device& device = A_.device();
        const RowBlock& A = system_.A;
        Array<double> product(device, u_.size());
        A_.comm().agree();
        A_.multiply(to_device(device, u_), product);
        std::vector<double> values = A.value, residual = to_host(device, product);
        for (Index i = 0; i < A.rows(); ++i) {
            const double b = system_.b->values[i], source = heat * b * std::exp(u_[i]);
            residual[i] = source - b * u_[i] - residual[i];
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
                if (A.column[p] == A.partition.first() + i) values[p] += b - source;
        }
        return {to_device(device, values), to_device(device, residual)};
    }

    void advance(const Array<double>& change) {
        std::ranges::transform(u_, to_host(A_.device(), change), u_.begin(), std::plus{});
    }

private:
    const System& system_;
    DistributedMatrix<double> A_;
    std::vector<double> u_;
};

}  // namespace

Measurement newton_sequence(const Setting& setting) {
    const Device& device = setting.device;
    const Options options = stopping_on_residual(setting);
    const Caller caller(setting);
    return best_of(setting, [&] {
        Ignition ignition(setting);
        Solver kept;
        Measurement mean;
        Result last;
        double fresh_seconds = 0, setup_seconds = 0;
        int iterations = 0, fresh_iterations = 0, renewals = 0;
        for (int step = 0; step <= later_steps && (step == 0 || last.converged()); ++step) {
            const Ignition::Step now = ignition.linearised(1 + 2.0 * step / later_steps);
            Array<double> change = zeros<double>(device, now.residual.size());
            Solver fresh = caller.solver_for(now.jacobian, options);
            last = fresh.solve(now.residual, change);
            if (step == 0) {
                kept = std::move(fresh);
            } else {
                fresh_seconds += setting.comm.max(last.solve_seconds) / later_steps;
                fresh_iterations += last.iterations;
                set_zero(device, change);
                mean.seconds += timed(setting,
                                      [&] {
                                          kept.update_values(now.jacobian);
                                          last = kept.solve(now.residual, change);
                                      })
                                    .seconds /
                                later_steps;
                setup_seconds += setting.comm.max(last.setup_seconds) / later_steps;
                iterations += last.iterations;
                renewals += last.reused == Reuse::preconditioner ? 0 : 1;
            }
            ignition.advance(change);
        }
        last.iterations = divide_up(iterations, later_steps);
        last.setup_seconds = setup_seconds;
        last.solve_seconds = mean.seconds - setup_seconds;
        mean.note = !last.converged() ? "the sequence broke off"
                                      : fmt::format(
                                            "{:.2f} times a fresh solver's solve phase of {:.3f} ms and {} "
                                            "iterations; {} of {} steps renewed the preconditioner",
                                            mean.seconds / fresh_seconds, 1e3 * fresh_seconds,
                                            divide_up(fresh_iterations, later_steps), renewals, later_steps);
        mean.solve = std::move(last);
        return mean;
    });
}

Measurement repeated_solve(const Setting& setting) {
    const Device& device = setting.device;
    const Array<double> values = to_device(device, setting.system->A.value),
                        b = to_device(device, setting.system->b->values);
    Solver solver = Caller(setting).solver_for(values, setting.request.options);
    Array<double> x(device, b.size());
    Result last;
    const auto solve = [&] {
        set_zero(device, x);
        device.wait();
        last = solver.solve(b, x);
    };
    Measurement mean = time_kernel(setting, solve);
    const Result alone = last;
    const Measurement refreshing = time_kernel(setting, [&] {
        solver.update_values(values, Reuse::analysis);
        solve();
    });
    mean.work = {};
    mean.note = fmt::format("{:.4f} ms with new values and a refresh before each", 1e3 * refreshing.seconds);
    mean.solve = alone;
    mean.solve->solve_seconds = mean.seconds;
    return mean;
}

}  // namespace krylith::bench
