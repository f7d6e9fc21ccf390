#pragma once

#include <optional>
#include <string>
#include <vector>

#include <krylith/result.hpp>

#include "drivers/cli/commands.hpp"
#include "solver/comm/profile.hpp"
#include "solver/core/field.hpp"
#include "solver/core/inertia.hpp"

namespace krylith::cli {

// A figure that has to stay within a tolerance.
struct Check {
    double value = 0;
    bool passed = true;
};

// One value of a solution beside the reference's.
struct RowDifference {
    GlobalIndex row = 0;  // from 1, as in every message
    int column = 0;       // the right-hand side, from 1
    Complex value, reference;
};

// The few rows of vector `k` that differ most, the worst first. Collective.
std::vector<RowDifference> find_worst_rows(const Communicator& comm, const Vectors& x,
                                           const Vectors& reference, int k);

// How the solve for one right-hand side went. A figure is absent if nothing asked for it.
struct Outcome {
    Result result;
    std::optional<double> error;  // against the x that b was made from
    std::optional<Check> eigen_residual;
    std::optional<double> direct_difference;
    std::optional<Check> reference_difference;
    std::vector<RowDifference> worst_rows;  // if that check failed

    bool succeeded() const {
        return result.converged() && eigen_residual.value_or(Check{}).passed &&
               reference_difference.value_or(Check{}).passed;
    }
};

struct SolveReport {
    GlobalIndex rows = 0, entries = 0;
    std::string note;  // of the matrix's reader
    int block_size = 1;
    bool is_complex = false;
    std::optional<Inertia> inertia;
    std::vector<Field> fields;
    GlobalIndex independent_rows = 0;  // of a block, if it seems to fall into such
    Method method = Method::gmres;     // the one that finished
    int ranks = 1, threads = 1;
    std::optional<std::string> gpu;    // its name, if the solve ran on one
    std::optional<int> gathered_onto;  // so many ranks, which did the solving
    bool ranks_share_gpu = false;
    std::string transport;
    std::vector<Spending> spending;  // each rank's, on the root
    int resumed_from_iteration = 0;
    std::size_t peak_device_bytes = 0;
    std::string why_no_direct_solve;
    struct Seconds {
        double read = 0, setup = 0, solve = 0, check = 0, write = 0;
    } seconds;
    std::vector<Outcome> columns;

    // Each figure at its worst, and every warning once. The status, explanation and history are
    // those of one column: an interrupted one, else a failed one, with the most iterations.
    Outcome worst() const;
};

std::string reference_text(const SolveRequest& request, const Check& check);
std::string row_text(const SolveReport& report, const RowDifference& row);

void print_summary(const Context& context, const SolveRequest& request, const SolveReport& report);

}  // namespace krylith::cli
