# PETSc loads this by its name. It holds its own copy of the library, as the Python module does.

if(NOT KRYLITH_PETSC)
    message(STATUS "Krylith: PETSc plug-in off, because KRYLITH_PETSC is off")
    return()
endif()
find_package(PkgConfig QUIET)
if(DEFINED ENV{PETSC_DIR})
    list(PREPEND CMAKE_PREFIX_PATH "$ENV{PETSC_DIR}/$ENV{PETSC_ARCH}")
endif()
if(PkgConfig_FOUND)
    pkg_search_module(PETSC QUIET IMPORTED_TARGET PETSc>=3.18 petsc>=3.18)
endif()
if(NOT PETSC_FOUND)
    message(STATUS "Krylith: PETSc plug-in off, because pkg-config found no PETSc 3.18 or newer; set PETSC_DIR")
    return()
endif()

# Such as one in single precision, or on another MPI.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::PETSC MPI::MPI_CXX)
set(CMAKE_REQUIRED_QUIET ON)
check_cxx_source_compiles("#include <petsc/private/kspimpl.h>
    #ifdef PETSC_HAVE_MPIUNI
    #error no MPI
    #endif
    int main() { static_assert(sizeof(PetscReal) == 8); }" KRYLITH_PETSC_SUITS)
if(NOT KRYLITH_PETSC_SUITS)
    unset(KRYLITH_PETSC_SUITS CACHE)
    message(STATUS "Krylith: PETSc plug-in off, because PETSc ${PETSC_VERSION} is not in double precision on this MPI")
    return()
endif()
message(STATUS "Krylith: PETSc plug-in on, for PETSc ${PETSC_VERSION}")

add_library(krylith_petsc MODULE follower.cpp hints.cpp ksp.cpp pc.cpp plugin.cpp rows.cpp)
target_link_libraries(krylith_petsc PRIVATE krylith_interface PkgConfig::PETSC)
target_include_directories(krylith_petsc PRIVATE "${PROJECT_BINARY_DIR}/include/krylith_drivers")
# PETSc unloads its plug-ins at the end, while this one's threads still live.
target_link_options(krylith_petsc PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" LINKER:-z,nodelete)
set_target_properties(krylith_petsc PROPERTIES
    LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map" INSTALL_RPATH_USE_LINK_PATH ON)
