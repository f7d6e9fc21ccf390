#pragma once

#include "solver/core/problem.hpp"

namespace krylith {

// Shares of agreeing couplings. Transport has none, linear and quadratic triangles under the first, and
// stretched elements and streamline diffusion over the second.
inline constexpr double agreeing_of_high_order = 0.12, agreeing_of_stretched = 0.22;

// What multigrid has to know of the equations behind a matrix.
struct Discretisation {
    int node_size = 1;  // unknowns that share their coarse points and weights

    // Of a vector whose components are coupled through their derivatives, as in elasticity: each is coarsened
    // apart.
    bool has_components = false;
    Array<double> components;

    // The share of the couplings that have the diagonal's sign, as with high orders and stretched elements.
    double agreeing = 0;
    // Smooth error is not nearly constant, since each unknown has a scale of its own.
    bool is_uneven = false;

    // The hierarchy is to be of W A W, in which the unknowns are of like size.
    bool is_weighed = false;
    Array<double> weights;
};

// From a sample of the rows that does not depend on the ranks. Collective.
Discretisation recognise_discretisation(const Problem<double>& problem);

}  // namespace krylith
