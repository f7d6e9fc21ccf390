#pragma once

#include "drivers/bench/benchmarks.hpp"

// Benchmarks of a solver that a simulation keeps. They go through the public interface, with arrays on the
// device.
namespace krylith::bench {

// These two have their arrays in ordinary host memory instead: a new solver's first solve, and the one after
// it, for the matrix D A D with D(i) = 1 + 0.01 sin(3 i / n).
Measurement first_solve(const Setting& setting);
Measurement next_step(const Setting& setting);

// The mean of the later steps of a Newton sequence, each an update and a solve.
Measurement newton_sequence(const Setting& setting);

// The mean of many solves with one matrix.
Measurement repeated_solve(const Setting& setting);
Measurement repeated_columns(const Setting& setting);
Measurement repeated_transposed(const Setting& setting);

}  // namespace krylith::bench
