#pragma once

#include "solver/precond/direct/assembly_tree.hpp"
#include "solver/precond/direct/elimination_tree.hpp"

namespace krylith {

// Joins nodes into fronts, and fills in all but `border`. Of two partners, one must be the other's parent.
AssemblyTree amalgamate(const CompressedGraph& compressed, const EliminationTree& nodes, TreeShape shape);

}  // namespace krylith
