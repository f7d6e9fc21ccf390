#pragma once

#include "drivers/bench/benchmarks.hpp"

// Benchmarks of a solver that a simulation keeps. They go through the public interface, with arrays on the
// device.
namespace krylith::bench {

// The mean of the later steps of a Newton sequence, each an update and a solve.
Measurement newton_sequence(const Setting& setting);

// The mean of many solves with one matrix.
Measurement repeated_solve(const Setting& setting);
Measurement repeated_columns(const Setting& setting);
Measurement repeated_transposed(const Setting& setting);

}  // namespace krylith::bench
