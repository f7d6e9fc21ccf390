#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/types.hpp"

namespace krylith {

// An undirected graph with no loops, in which each edge is listed at both of its ends.
// Weights are positive. Those of all vertices, and those of all edges, each add up to less than 2^31.
struct WeightedGraph {
    struct Edge {
        Index to;
        std::int32_t weight;
    };
    std::vector<Index> start{0};
    std::vector<Edge> edges;
    std::vector<std::int32_t> weight;  // of each vertex

    Index vertices() const { return static_cast<Index>(weight.size()); }
    std::span<const Edge> edges_of(Index v) const {
        return {edges.data() + start[v], edges.data() + start[v + 1]};
    }
    // The same, for long loops: it is an interruption point.
    std::span<const Edge> walk_edges_of(Index v) const;
    std::int64_t total_weight() const;
    // Ends a vertex, which takes the edges that were added since the last one.
    void add_vertex(std::int32_t its_weight) {
        weight.push_back(its_weight);
        start.push_back(static_cast<Index>(edges.size()));
    }
};

// These vertices, numbered in the order given, with the edges between them.
WeightedGraph subgraph(const WeightedGraph& graph, std::span<const Index> vertices);

// All vertices, component by component. Neighbours are close in this order, and so in memory.
std::vector<Index> breadth_first_order(const WeightedGraph& graph);

struct CoarseGraph {
    WeightedGraph graph;
    std::vector<Index> vertex_of;  // each fine vertex

    // The fine vertices' parts, from the coarse ones'.
    std::vector<int> project(const std::vector<int>& part) const;
};
// One step towards a graph of `goal` vertices of like weight: merges pairs, along heavy edges where it can.
// Gives nothing if the goal is reached, or few can be merged. Each seed leads to other pairs.
std::optional<CoarseGraph> coarsen(const WeightedGraph& fine, Index goal, std::uint64_t seed);

}  // namespace krylith
