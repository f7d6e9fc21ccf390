#pragma once

#include "solver/precond/direct/separator_refinement.hpp"

namespace krylith {

// A light separator that leaves sides of like weight, if the graph has one. The graph must be connected.
Separation find_separator(const NodeGraph& graph, JobPool& pool);

// The same for a long graph, at the cost of a short one: it looks only in a band. The graph is numbered
// breadth first, and `level_start` has the first node of each of the band's levels, and then its end. Gives
// nothing if it finds no separator between the band's two ends.
std::vector<Index> find_separator_in_band(const NodeGraph& graph, std::span<const Index> level_start,
                                          JobPool& pool);

}  // namespace krylith
