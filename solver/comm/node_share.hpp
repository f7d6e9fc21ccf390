#pragma once

#include "solver/comm/placement.hpp"

// Placement for solves that run side by side. Each has only some of a node's ranks, and alone would
// take all its cores and its first GPU.
namespace krylith {

struct NodeShare {
    int threads = 1;
    RankPlace place;
};

// This rank's share, as if all of `everyone` ran one solve. Collective.
NodeShare share_of_node(const Communicator& everyone);

// As choose_device, within a share. Collective.
ChosenDevice choose_device(const Communicator& comm, const NodeShare& share, const Options& options,
                           Demand demand);

}  // namespace krylith
