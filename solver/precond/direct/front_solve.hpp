#pragma once

#include <span>

#include "solver/precond/direct/assembly_tree.hpp"
#include "solver/precond/direct/frontal_matrix.hpp"

namespace krylith {

enum class FrontSolve { lu, lu_transposed, ldlt };

// Up the tree and down again, with a column for each vector, in the tree's order of unknowns. It overwrites
// b. `work` has the rows of the largest front.
template <class T>
void solve_by_fronts(const AssemblyTree& tree, std::span<const FrontalMatrix<T>> fronts, FrontSolve kind,
                     cpu::DenseView<T> b, cpu::DenseView<T> x, cpu::DenseView<T> work);

}  // namespace krylith
