#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include <krylith/result.hpp>

#include "drivers/bench/bench.hpp"
#include "kernels/work_meter.hpp"
#include "solver/matrix/intake.hpp"

namespace krylith::bench {

// The best run: the slowest rank's time, and all ranks' work.
struct Measurement {
    double seconds = 0;
    Work work;
    std::optional<Result> solve;
    std::size_t peak_bytes = 0;  // of a solve, on the fullest rank
    std::string note;
};

struct Setting {
    const Communicator& comm;
    const Device& device;
    const Request& request;
    const System* system = nullptr;  // null for the two ceilings
};

struct Benchmark {
    const char* name;
    const char* description;
    bool needs_problem;
    // Empty if it does not apply to this device or rank count.
    std::function<std::optional<Measurement>(const Setting&)> measure;
    // In place of `measure`, for one that makes its own problems.
    std::function<std::vector<std::string>(const Device&)> cases;
    std::function<Measurement(const Setting&, const std::string&)> measure_case;
};

std::span<const Benchmark> benchmarks();

DistributedMatrix<double> matrix_of(const Setting& setting);
// The request's options, with no test of the backward error unless they ask for one, as in other solvers.
Settings stopping_on_residual(const Setting& setting);

Measurement timed(const Setting& setting, const std::function<void()>& work);
Measurement best_of(const Setting& setting, const std::function<Measurement()>& run);
// One call's share of a batch long enough to hide the wait at its end.
Measurement time_kernel(const Setting& setting, const std::function<void()>& kernel);

}  // namespace krylith::bench
