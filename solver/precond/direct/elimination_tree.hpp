#pragma once

#include <span>
#include <vector>

#include "solver/precond/direct/node_graph.hpp"

namespace krylith {

// What an order of the nodes leads to. The arrays go by place in a postorder, which has the same fill.
struct EliminationTree {
    std::vector<Index> node;
    std::vector<Index> parent;  // -1 for a root
    std::vector<Index> border;  // the number of later unknowns that the node's columns reach
    double flops = 0;           // of LU
    Index height = 0;           // the most unknowns between a leaf and its root
};

EliminationTree elimination_tree(const NodeGraph& graph, std::span<const Index> order, JobPool& pool);

// Each vertex's place in a postorder, in a forest whose parents have higher numbers than their children.
// Siblings keep the order that they have in `sequence`, which lists all vertices.
std::vector<Index> postorder_places(std::span<const Index> parent, std::span<const Index> sequence);

}  // namespace krylith
