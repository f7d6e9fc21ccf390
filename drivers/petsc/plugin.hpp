#pragma once

#include "drivers/petsc/follower.hpp"

namespace krylith::petsc {

PetscErrorCode create_ksp(KSP ksp);
PetscErrorCode create_pc(PC pc);

}  // namespace krylith::petsc
