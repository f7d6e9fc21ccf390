#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <krylith/export.h>
#include <krylith/options.hpp>

namespace krylith {

enum class Status {
    converged,       // the residual, recomputed from A, x and b, meets the tolerance
    max_iterations,  // the iteration limit was reached
    stagnated,       // restarts stopped reducing the residual
    breakdown,       // no direction is left to search, or the numbers overflowed
    interrupted,     // the monitor asked to stop
};

KRYLITH_API const char* name_of(Status status);

struct Progress {
    int iteration = 0;
    double relative_residual = 0;  // an estimate, within a cycle
};
// Called on every rank after each iteration. False, on any rank, ends the solve within a few more.
using Monitor = std::function<bool(const Progress&)>;

struct LevelSize {
    std::int64_t rows = 0, entries = 0;
};

// How one solve went. The figures are those of the x that it returned, the best one found.
struct KRYLITH_API Result {
    Status status = Status::max_iterations;
    std::string explanation;  // the likely cause and the way out, unless converged
    std::vector<std::string> warnings;

    int iterations = 0;
    double relative_residual = 0;
    double backward_error = 0;
    std::optional<double> error_estimate;  // of the relative error in x, in the 2-norm
    // The relative residual before the first iteration and after each: estimated within a cycle,
    // recomputed at its end.
    std::vector<double> history;

    std::string preconditioner;     // the one that finished
    std::string choice;             // what was tried and why, in a line
    Reuse reused = Reuse::nothing;  // what served that was made for earlier values
    double fill = 0;                // the preconditioner's entries over the matrix's
    std::vector<LevelSize> levels;  // of multigrid, finest first
    std::string partition;          // "rows" or "graph"
    double imbalance = 1;           // the fullest rank's entries over the mean
    std::int64_t halo = 0;          // values that cross between ranks in one product
    double setup_seconds = 0;       // spent since the solve before
    double solve_seconds = 0;

    // All levels' entries over the finest one's.
    double operator_complexity() const;
    bool converged() const { return status == Status::converged; }
};

}  // namespace krylith
