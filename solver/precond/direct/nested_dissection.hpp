#pragma once

#include <vector>

#include "solver/precond/direct/node_graph.hpp"

namespace krylith {

// Orders each separator after the pieces that it leaves (George, SIAM J. Numer. Anal. 10, 1973), and small
// pieces by minimum fill. The graph's lists must hold fewer than 2^31 neighbours.
class NestedDissection {
public:
    // Adds the work to the pool.
    NestedDissection(const NodeGraph& graph, JobPool& pool);

    // Once the pool has run.
    const std::vector<Index>& order() const { return order_; }

private:
    // Its nodes are at order_[first] and on, in the order of its graph, which is breadth first.
    struct Piece {
        Index first = 0, nodes = 0;
        NodeGraph graph;                 // empty for a leaf
        std::vector<Index> level_start;  // and then the number of nodes
        Index thickness = 0;  // the levels that a separator is likely to span, or 0 if none is known

        Index levels() const { return static_cast<Index>(level_start.size()) - 1; }
        Index level_of(Index v) const;
        Index levels_spanned(const std::vector<Index>& separator) const;
    };

    void hand_out(std::vector<Piece> pieces, Index all_nodes, Index thickness);
    void dissect(Piece piece);
    std::vector<Index> separator_of(const Piece& piece);
    std::vector<Piece> split(const NodeGraph& graph, Index first, const std::vector<Index>& separator);
    void order_leaf(Index first, Index count);

    const NodeGraph& graph_;
    JobPool& pool_;
    std::vector<Index> order_;
    std::vector<std::vector<Index>> leaf_numbers_;  // each thread's, of all nodes; -1 between uses
};

}  // namespace krylith
