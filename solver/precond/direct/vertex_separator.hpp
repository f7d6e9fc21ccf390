#pragma once

#include "solver/precond/direct/job_pool.hpp"
#include "solver/precond/direct/separator_refinement.hpp"

namespace krylith {

// A light separator that leaves sides of like weight, if the graph has one. The graph must be connected.
Separation find_separator(const WeightedGraph& graph, const JobPool& pool);

}  // namespace krylith
