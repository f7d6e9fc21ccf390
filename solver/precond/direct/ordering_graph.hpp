#pragma once

#include <span>
#include <vector>

#include "solver/precond/direct/node_graph.hpp"

namespace krylith {

// The graph that is ordered: partners are one vertex, and very dense vertices are left out, to go last.
class OrderingGraph {
public:
    OrderingGraph(const CompressedGraph& compressed, int threads);

    const NodeGraph& graph() const { return reduced_ ? graph_ : compressed_.graph; }
    // An order of all the compressed graph's nodes, from one of graph().
    std::vector<Index> expand(std::span<const Index> order) const;

private:
    const CompressedGraph& compressed_;
    std::vector<Index> kept_, dense_;  // one node of each pair
    bool reduced_ = false;
    NodeGraph graph_;
};

}  // namespace krylith
