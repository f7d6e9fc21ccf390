#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "solver/precond/direct/symmetric_pattern.hpp"

namespace krylith {

// An undirected graph with no loops, whose nodes each stand for some unknowns.
struct NodeGraph {
    std::vector<std::int64_t> start{0};
    std::vector<Index> adjacent;
    std::vector<Index> weight;  // the number of unknowns

    Index nodes() const { return static_cast<Index>(weight.size()); }
    Index degree(Index v) const { return static_cast<Index>(start[v + 1] - start[v]); }
    std::span<const Index> neighbours(Index v) const {
        return {adjacent.data() + start[v], adjacent.data() + start[v + 1]};
    }
    // Ends a node, which takes the neighbours that were added since the last one.
    void add_node(Index its_weight) {
        weight.push_back(its_weight);
        start.push_back(std::ssize(adjacent));
    }
};

struct CompressedGraph {
    NodeGraph graph;
    std::vector<Index> node_of;  // each unknown
    // Empty, or the node that holds the partners of each node's unknowns. The two are made neighbours.
    std::vector<Index> partner;

    Index partner_of(Index v) const { return partner.empty() ? v : partner[v]; }
};

// Unknowns with the same closed adjacency become one node (Ashcraft, SIAM J. Sci. Comput. 16, 1995).
CompressedGraph compress_pattern(const SymmetricPattern& pattern, std::span<const Index> partners,
                                 int threads);

}  // namespace krylith
