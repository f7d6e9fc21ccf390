#pragma once

#include <krylith/krylith.hpp>

#include "drivers/petsc/calls.hpp"

namespace krylith::petsc {

// Gives a solver whose matrix has just been set what PETSc knows beyond the entries: the fields of a nest,
// and the points behind rigid-body modes. Collective.
void pass_on_hints(Mat A, Solver& solver);

}  // namespace krylith::petsc
