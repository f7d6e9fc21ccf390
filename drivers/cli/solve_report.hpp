#pragma once

#include <optional>
#include <string>
#include <vector>

#include <krylith/result.hpp>

#include "drivers/cli/commands.hpp"

namespace krylith::cli {

// A figure that has to stay within a tolerance.
struct Check {
    double value = 0;
    bool passed = true;
};

// How the solve for one right-hand side went. A figure is absent if nothing asked for it.
struct Outcome {
    Result result;
    std::optional<double> error;  // against the x that b was made from
    std::optional<Check> eigen_residual;
    std::optional<double> direct_difference;
    std::optional<Check> reference_difference;

    bool succeeded() const {
        return result.converged() && eigen_residual.value_or(Check{}).passed &&
               reference_difference.value_or(Check{}).passed;
    }
};

struct SolveReport {
    GlobalIndex rows = 0, entries = 0;
    int block_size = 1;
    int ranks = 1, threads = 1;
    std::optional<std::string> gpu;  // its name, if the solve ran on one
    bool ranks_share_gpu = false;
    std::string transport;
    std::size_t peak_device_bytes = 0;
    std::string why_no_direct_solve;
    struct Seconds {
        double read = 0, setup = 0, solve = 0, check = 0, write = 0;
    } seconds;
    std::vector<Outcome> columns;

    // Each figure at its worst, and every warning once. The status, explanation and history are
    // those of one column: a failed one if any, with the most iterations.
    Outcome worst() const;
};

void print_summary(const Context& context, const SolveRequest& request, const SolveReport& report);

}  // namespace krylith::cli
