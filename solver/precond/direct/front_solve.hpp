#pragma once

#include <span>

#include "solver/precond/direct/front_schedule.hpp"
#include "solver/precond/direct/frontal_matrix.hpp"

namespace krylith {

enum class FrontSolve { lu, lu_transposed, ldlt };

// Up the tree and down again, with a column for each vector, in the tree's order of unknowns. On the way up
// a front adds what its children pass on, in their order, so the bits do not depend on the threads.
template <class T>
struct FrontSweeps {
    const AssemblyTree& tree;
    const FrontSchedule& schedule;
    std::span<const FrontalMatrix<T>> fronts;
    std::span<const Index> place_in_parent;  // beside the tree's borders
    FrontSolve kind;
    cpu::DenseView<T> b, x;  // b is overwritten
    cpu::DenseView<T> work;  // the rows of the largest front, and each thread's columns
    T* passed_on;            // for each vector, as long as all borders

    void run(int threads) const;
};

}  // namespace krylith
