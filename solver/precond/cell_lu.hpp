#pragma once

#include "solver/core/registry.hpp"

namespace krylith {

// The exact factors of a matrix whose blocks are independent, or else the block that is to blame.
Built<double> factorised_cells(const Problem<double>& problem);

}  // namespace krylith
