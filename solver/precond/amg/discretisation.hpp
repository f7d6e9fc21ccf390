#pragma once

#include "solver/core/problem.hpp"

namespace krylith {

// What multigrid has to know of the equations behind a matrix.
struct Discretisation {
    int node_size = 1;  // unknowns that share their coarse points and weights

    // Of a vector whose components are coupled through their derivatives, as in elasticity: each is coarsened
    // apart.
    bool has_components = false;
    Array<double> components;

    // Many couplings have the diagonal's sign, as with high orders and distorted elements.
    bool has_agreeing_couplings = false;
    // Stretched elements leave much error that is neither rough nor smooth. With convection, one sweep may
    // also fail to damp what the coarse levels amplify.
    bool needs_more_smoothing = false;
    // Smooth error is not nearly constant, since each unknown has a scale of its own.
    bool is_uneven = false;

    // The hierarchy is to be of W A W, in which the unknowns are of like size.
    bool is_weighed = false;
    Array<double> weights;
};

// From a sample of the rows that does not depend on the ranks. Collective.
Discretisation recognise_discretisation(const Problem<double>& problem);

}  // namespace krylith
