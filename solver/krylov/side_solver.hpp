#pragma once

#include "solver/krylov/restarts.hpp"

namespace krylith {

// Solves that only serve to judge an answer, with the same matrix, preconditioner and workspace. The user's
// monitor and iteration count know nothing of them. They are a stage, and throw if that is stopped.
struct SideSolver {
    DistributedMatrix<double>& A;
    Equilibration& equilibration;
    Corrector corrector;
    const char* stage;
    int max_iters;           // for each solve
    bool impatient = false;  // gives up once the recent rate says that they will not do

    // Until the residual's norm, with the equations' weights, is at most `tolerance`.
    Halt solve(const Equations& equations, std::span<double> x, double tolerance) const;
    // A x = b, where every row counts alike: a small one can carry most of the error.
    Equations equilibrated(std::span<const double> b) const { return {A, b, equilibration.row_weights()}; }
};

}  // namespace krylith
