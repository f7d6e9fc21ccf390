#pragma once

#include <optional>

#include "solver/precond/direct/node_graph.hpp"

namespace krylith {

// A link between clusters stands for several between their members.
struct ClusterLink {
    Index to;
    std::int32_t strength;
};
inline Index end_of(Index link) { return link; }
inline Index end_of(ClusterLink link) { return link.to; }

struct ClusterGraph {
    LinkedNodes<ClusterLink> graph;
    UnfilledVector<Index> cluster_of;  // each fine node
};

// One step towards a graph of `goal` nodes of like weight, which merges three or four at a time. That takes
// half as long as pairs do, for separators that are as good. Gives nothing if the goal is reached, or few can
// be merged. Each seed leads to other clusters.
template <class Link>
std::optional<ClusterGraph> coarsen_in_clusters(const LinkedNodes<Link>& fine, Index goal, std::uint64_t seed,
                                                JobPool& pool);

}  // namespace krylith
