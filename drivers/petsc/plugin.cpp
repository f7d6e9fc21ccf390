#include "drivers/petsc/plugin.hpp"

// PETSc makes this name from the library's.
extern "C" KRYLITH_API PetscErrorCode PetscDLLibraryRegister_krylith_petsc() {  // NOLINT(*-identifier-naming)
    const PetscErrorCode code = KSPRegister("krylith", krylith::petsc::create_ksp);
    return code != krylith::petsc::success ? code : PCRegister("krylith", krylith::petsc::create_pc);
}
