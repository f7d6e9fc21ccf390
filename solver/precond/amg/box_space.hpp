#pragma once

#include <deque>
#include <optional>

#include "solver/core/problem.hpp"
#include "solver/precond/amg/coarsest.hpp"
#include "solver/precond/amg/galerkin.hpp"

namespace krylith {

// A second coarse space for elasticity: displacements that are linear along each axis within the boxes of a
// grid. They hold the rigid motions of every region, which interpolation from the matrix alone does not, and
// without which a slender body seems far too stiff in bending. Calls are collective, as a Preconditioner's.
class BoxSpace {
public:
    // The problem has coordinates, and `components` says which axis each row moves along.
    BoxSpace(const Problem<double>& problem, std::span<const double> components);

    // Comes before it is used, and again with new values. False if it cannot.
    bool factorise(const Problem<double>& problem);
    // y += Z (Z^T A Z)^-1 Z^T x
    void add_correction(MultiVector<const double> x, MultiVector<double> y, Transpose transpose);
    void make_room(int vectors);
    void prepare_transpose() { exact_.prepare_transpose(); }
    GlobalIndex entries() const {
        return exact_.entries() + 2 * GlobalIndex{steps_[0].transfer.P.local().entries};
    }

private:
    struct Step {
        Transfer<double> transfer;
        MultiArray<double> coarse;
    };
    void add_step(DistributedMatrix<double> P);

    // Each rank restricts to a copy of the grid, and only the copies travel, to be added up on the root.
    std::deque<Step> steps_;
    CoarsestSolver<double> exact_;
    MultiArray<double> solution_;
};

}  // namespace krylith
