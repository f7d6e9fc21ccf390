#pragma once

#include <optional>

#include "kernels/types.hpp"

namespace krylith {

template <class T>
class DistributedMatrix;

// What nested dissection would make of a matrix's graph. It is within a factor of several for a regular
// mesh, and too high for a thin body or a long chain of large units.
struct GraphShape {
    double factor_entries = 0, factor_flops = 0;
    // If every neighbourhood that was looked at is cut off from the rest, the rows of the largest; else 0.
    GlobalIndex independent_rows = 0;
};

// From how the neighbourhoods of a few nodes grow, so its cost does not depend on the size. Empty if the
// pattern is too unsymmetric for a row's columns to name its neighbours. Collective.
std::optional<GraphShape> sample_graph_shape(const DistributedMatrix<double>& A, int block_size);

}  // namespace krylith
