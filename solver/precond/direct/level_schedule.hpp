#pragma once

#include <vector>

#include "kernels/fronts/front.hpp"
#include "solver/precond/direct/assembly_tree.hpp"

namespace krylith {

// The fronts in the order that a GPU takes them: the deepest level of the tree first, and each level in
// batches of like size. So a Schur complement is kept for one level only.
struct LevelSchedule {
    explicit LevelSchedule(const AssemblyTree& tree);

    // What the launches and the serial loops over children take, whatever the fronts' sizes.
    double least_seconds() const;

    std::vector<fronts::FrontShape> shapes;
    std::vector<Index> children;
    std::vector<fronts::Batch> batches;
    std::vector<bool> ends_level;  // of each batch
};

}  // namespace krylith
