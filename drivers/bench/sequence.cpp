#include "drivers/bench/sequence.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <krylith/krylith.hpp>

#include "drivers/cpp/front_end.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/option_table.hpp"

namespace krylith::bench {
namespace {

constexpr int later_steps = 8;

Solver solver_on_device(const Setting& setting, Settings options) {
    options.device = setting.device.is_gpu() ? DeviceKind::gpu : DeviceKind::cpu;
    Solver solver;
    solver.set_options(options_text(options));
    FrontEnd::of(solver).is_complex = setting.system->A.is_complex;
    return solver;
}

Layout layout_of(const Setting& setting, bool on_gpu) {
    return {.comm = setting.comm.size() > 1 ? setting.comm.handle() : MPI_COMM_NULL, .on_gpu = on_gpu};
}

// A caller with the whole system on its host, and 32-bit columns if they fit.
class HostCaller {
public:
    explicit HostCaller(const Setting& setting)
        : setting_(setting), A_(setting.system->A), x_(setting.system->b->length()) {
        if (A_.columns <= std::numeric_limits<Index>::max())
            narrow_.assign(A_.column.begin(), A_.column.end());
    }

    Measurement first() {
        return solve_after([&] {
            solver_ = solver_on_device(setting_, stopping_on_residual(setting_));
            const Indices columns = narrow_.empty() ? Indices(A_.column) : Indices(narrow_);
            solver_.set_matrix(Matrix::csr(A_.row_start, columns, A_.value, layout_of(setting_, false)));
        });
    }
    Measurement step(const std::vector<double>& values) {
        return solve_after([&] { solver_.update_values(values, Reuse::analysis); });
    }

private:
    Measurement solve_after(const std::function<void()>& set_up) {
        std::ranges::fill(x_, 0.0);
        Result result;
        Measurement run = timed(setting_, [&] {
            set_up();
            result = solver_.solve(setting_.system->b->values, x_);
        });
        result.solve_seconds = setting_.comm.max(result.solve_seconds);
        result.setup_seconds = run.seconds - result.solve_seconds;
        run.work = {};
        run.note = fmt::format("fill {:.2f}, {}", result.fill, name_of(result.status));
        run.solve = std::move(result);
        return run;
    }

    const Setting& setting_;
    const RowBlock& A_;
    std::vector<Index> narrow_;
    std::vector<double> x_;
    Solver solver_;
};

std::vector<double> values_of_next_step(const RowBlock& A) {
    std::vector<double> D(A.columns), values(A.value.size());
    for (GlobalIndex i = 0; i < A.columns; ++i) D[i] = 1 + 0.01 * std::sin(3.0 * i / A.columns);
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.parts() * A.row_start[i]; p < A.parts() * A.row_start[i + 1];
             ++p)  // symmetry is kept to the bit
            values[p] = D[A.partition.first() + i] * D[A.column[p / A.parts()]] * A.value[p];
    return values;
}

// The problem's pattern as a caller on this device would hold it.
class Caller {
public:
    explicit Caller(const Setting& setting)
        : setting_(setting),
          row_start_(to_device(setting.device, setting.system->A.row_start)),
          column_(to_device(setting.device, setting.system->A.column)) {}

    Solver solver_for(const Array<double>& values, const Settings& options) const {
        setting_.device.wait();
        Solver solver = solver_on_device(setting_, options);
        solver.set_matrix(
            Matrix::csr(row_start_, column_, values, layout_of(setting_, setting_.device.is_gpu())));
        return solver;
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

// Solves again and again with one matrix, from zero.
class Repetition {
public:
    Repetition(const Setting& setting, int columns)
        : setting_(setting),
          values_(to_device(setting.device, setting.system->A.value)),
          solver_(Caller(setting).solver_for(values_, setting.request.options)),
          b_(setting.device, columns * setting.system->b->length()),
          x_(setting.device, b_.size()) {
        // Multiples of the problem's b differ only in rounding, so each takes as long as the first.
        const Array<double> b = to_device(setting.device, setting.system->b->values);
        for (int k = 0; k < columns; ++k)
            divide<double, double>(setting.device, b, 1 + 0.1 * k,
                                   std::span<double>(b_).subspan(k * b.size(), b.size()));
    }

    void solve(int columns = 1) {
        const std::size_t length = columns * setting_.system->b->length();
        set_zero(setting_.device, std::span(x_.data(), length));
        setting_.device.wait();
        last_ = solver_.solve(columns, {b_.data(), length}, {x_.data(), length}).back();
    }
    Measurement time(int columns = 1) {
        Measurement mean = time_kernel(setting_, [&] { solve(columns); });
        mean.work = {};
        mean.solve = last_;
        mean.solve->solve_seconds = mean.seconds;
        return mean;
    }
    void refresh() { solver_.update_values(values_, Reuse::analysis); }
    void transpose() { solver_.set_options("--transpose"); }

private:
    const Setting& setting_;
    Array<double> values_;
    Solver solver_;
    Array<double> b_, x_;
    Result last_;
};

}  // namespace

Measurement first_solve(const Setting& setting) {
    return best_of(setting, [&] { return HostCaller(setting).first(); });
}

Measurement next_step(const Setting& setting) {
    const std::vector<double> values = values_of_next_step(setting.system->A);
    return best_of(setting, [&] {
        HostCaller caller(setting);
        caller.first();
        return caller.step(values);
    });
}

Measurement newton_sequence(const Setting& setting) {
    if (setting.system->A.is_complex)
        throw input_error("bench sequence takes a real matrix, and this one is complex");
    const Device& device = setting.device;
    const Settings options = stopping_on_residual(setting);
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
    Repetition repetition(setting, 1);
    Measurement mean = repetition.time();
    const Measurement refreshing = time_kernel(setting, [&] {
        repetition.refresh();
        repetition.solve();
    });
    mean.note = fmt::format("{:.4f} ms with new values and a refresh before each", 1e3 * refreshing.seconds);
    return mean;
}

Measurement repeated_columns(const Setting& setting) {
    constexpr int columns = 8;
    Repetition repetition(setting, columns);
    const double alone = repetition.time().seconds;
    Measurement mean = repetition.time(columns);
    mean.note = fmt::format("{:.2f} times the {:.3f} ms of one", mean.seconds / alone, 1e3 * alone);
    return mean;
}

Measurement repeated_transposed(const Setting& setting) {
    Repetition repetition(setting, 1);
    const Measurement plain = repetition.time();
    repetition.transpose();
    const Measurement first = timed(setting, [&] { repetition.solve(); });
    Measurement mean = repetition.time();
    mean.note = fmt::format(
        "{:.2f} times the {:.3f} ms and {} iterations of a plain one; the first took {:.3f} ms",
        mean.seconds / plain.seconds, 1e3 * plain.seconds, plain.solve->iterations, 1e3 * first.seconds);
    return mean;
}

}  // namespace krylith::bench
