#pragma once

#include "solver/precond/direct/job_pool.hpp"
#include "solver/prepare/weighted_graph.hpp"

namespace krylith {

// As `coarsen`, but it merges three or four vertices at a time. A dissection coarsens each edge again at
// every level of its tree, and this takes half as long for separators that are as good.
std::optional<CoarseGraph> coarsen_in_clusters(const WeightedGraph& fine, Index goal, std::uint64_t seed,
                                               const JobPool& pool);

}  // namespace krylith
