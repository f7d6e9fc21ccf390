#pragma once

#include <vector>

#include "solver/precond/direct/job_pool.hpp"
#include "solver/precond/direct/node_graph.hpp"
#include "solver/prepare/weighted_graph.hpp"

namespace krylith {

// Orders each separator after the pieces that it leaves (George, SIAM J. Numer. Anal. 10, 1973), and small
// pieces by minimum fill. The graph's lists must hold fewer than 2^31 neighbours.
class NestedDissection {
public:
    // Adds the work to a pool, which is to run on at most that many threads.
    NestedDissection(const NodeGraph& graph, JobPool& pool, int threads);

    // Once the pool has run.
    const std::vector<Index>& order() const { return order_; }

private:
    // Its nodes are at order_[first] and on, in the order of the graph's vertices.
    struct Piece {
        Index first = 0, nodes = 0;
        WeightedGraph graph;  // empty for a leaf
    };

    void hand_out(std::vector<Piece> pieces, Index all_nodes);
    void dissect(Piece piece);
    template <class Graph>
    std::vector<Piece> split(const Graph* graph, Index first, const std::vector<Index>& separator);
    void order_leaf(Index first, Index count);

    const NodeGraph& graph_;
    JobPool& pool_;
    std::vector<Index> order_;
    std::vector<std::vector<Index>> leaf_numbers_;  // each thread's, of all nodes; -1 between uses
};

}  // namespace krylith
