#pragma once

#include <span>
#include <vector>

#include "solver/precond/direct/node_graph.hpp"

namespace krylith {

// The graph that is ordered. Partners are one vertex, and so are nodes with nearly the same neighbours, such
// as the species of a cell. Very dense vertices are left out, to go last.
class OrderingGraph {
public:
    OrderingGraph(const CompressedGraph& compressed, JobPool& pool);

    const NodeGraph& graph() const { return is_reduced_ ? graph_ : compressed_.graph; }
    // An order of all the compressed graph's nodes, from one of graph().
    std::vector<Index> expand(std::span<const Index> order) const;

private:
    std::span<const Index> members_of(Index vertex) const {
        return {members_.data() + member_start_[vertex], members_.data() + member_start_[vertex + 1]};
    }

    const CompressedGraph& compressed_;
    std::vector<Index> member_start_, members_;
    std::vector<Index> dense_;  // one node of each pair
    bool is_reduced_ = false;
    NodeGraph graph_;
};

}  // namespace krylith
