#pragma once

#include <vector>

#include "solver/prepare/weighted_graph.hpp"

namespace krylith {

struct Balance {
    double share = 0.5;       // of the vertices' weight, for side 0
    double tolerance = 0.03;  // by which a side may exceed its share, as a fraction of that
};

// The side of each vertex, 0 or 1, chosen so that the edges between the sides weigh little. The balance
// holds unless single vertices are too heavy for it. The result depends on nothing but the arguments.
// It is fastest if neighbours have close numbers, as in breadth_first_order.
std::vector<int> bisect(const WeightedGraph& graph, const Balance& balance);

}  // namespace krylith
