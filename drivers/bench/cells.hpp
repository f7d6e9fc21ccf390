#pragma once

#include "drivers/bench/benchmarks.hpp"

namespace krylith::bench {

// Each is SIZE:COUNT.
std::vector<std::string> cell_cases(const Device& device);
// New values for that many dense systems that lie on the device, and a checked solve.
Measurement solve_cells_of(const Setting& setting, const std::string& name);

}  // namespace krylith::bench
