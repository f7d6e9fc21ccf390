#pragma once

#include <vector>

#include "solver/matrix/host_matrix.hpp"

namespace krylith {

// The part of each row, chosen so that parts have equally many entries and few large entries join
// different parts. Each run of `block_size` rows stays together. A part may be empty.
std::vector<int> partition_graph(const HostMatrix& A, int parts, int block_size);

}  // namespace krylith
