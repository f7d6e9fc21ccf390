#pragma once

#include "drivers/petsc/follower.hpp"

namespace krylith::petsc {

PetscErrorCode create_ksp(KSP created);
PetscErrorCode create_pc(PC created);

}  // namespace krylith::petsc
