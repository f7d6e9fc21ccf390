#pragma once

#include <vector>

#include "solver/precond/direct/node_graph.hpp"

namespace krylith {

// A greedy order of the first `count` nodes. The others are a halo: they will come later, and count in their
// neighbours' degrees (Pellegrini, Roman and Amestoy, Concurrency Pract. Exper. 12, 2000).
std::vector<Index> minimum_fill_order(const NodeGraph& graph, Index count, const JobPool& pool);

}  // namespace krylith
