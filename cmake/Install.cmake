# What `cmake --install` and CPack deliver. Nothing in it names the prefix, so the tree can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME krylith)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Krylith")
set(staging "${PROJECT_BINARY_DIR}/package")

# Each library has an export file of its own, so that a project loads only what it can use.
function(krylith_install_library target name)
    set_target_properties(${target} PROPERTIES
        EXPORT_NAME ${name} INSTALL_RPATH "$ORIGIN;${CMAKE_INSTALL_RPATH}" INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${target} EXPORT ${name} INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}" ${ARGN})
    install(EXPORT ${name} NAMESPACE Krylith:: FILE Krylith-${name}.cmake DESTINATION "${package_folder}")
endfunction()

function(krylith_install_pkg_config name description libraries include_folder)
    file(RELATIVE_PATH to_includes "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${include_folder}")
    configure_file(cmake/krylith.pc.in "${staging}/${name}.pc" @ONLY)
    install(FILES "${staging}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

set_target_properties(krylith_program PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS krylith_program)
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/krylith" RENAME copyright)
install(FILES NOTICE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/krylith")
krylith_install_licences("${CMAKE_INSTALL_DATAROOTDIR}/doc/krylith/licenses")

krylith_install_library(krylith krylith)
install(DIRECTORY solver/include/ drivers/cpp/include/ drivers/c/include/ TYPE INCLUDE)
krylith_install_pkg_config(krylith "Sparse linear solver" -lkrylith "${CMAKE_INSTALL_FULL_INCLUDEDIR}")

if(TARGET krylith_fortran)
    set(module_folder "${CMAKE_INSTALL_INCLUDEDIR}/krylith/fortran")
    krylith_install_library(krylith_fortran fortran "${module_folder}")
    # A module file suits one compiler. Any other can compile the sources.
    install(DIRECTORY "$<TARGET_PROPERTY:krylith_fortran,Fortran_MODULE_DIRECTORY>/" drivers/fortran/
        DESTINATION "${module_folder}" FILES_MATCHING PATTERN *.mod PATTERN *.f90)
    krylith_install_pkg_config(krylith-fortran "Sparse linear solver, for Fortran" "-lkrylith_fortran -lkrylith"
        "${CMAKE_INSTALL_FULL_INCLUDEDIR}/krylith/fortran")
endif()

if(TARGET krylith_sundials)
    krylith_install_library(krylith_sundials sundials)
    install(DIRECTORY drivers/sundials/include/ TYPE INCLUDE)
endif()

# A component of its own, so that the packages do not depend on PETSc.
if(TARGET krylith_petsc)
    install(TARGETS krylith_petsc LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}" COMPONENT petsc)
endif()

configure_package_config_file(cmake/KrylithConfig.cmake.in "${staging}/KrylithConfig.cmake"
    INSTALL_DESTINATION "${package_folder}" NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file("${staging}/KrylithConfigVersion.cmake" COMPATIBILITY AnyNewerVersion)
install(FILES "${staging}/KrylithConfig.cmake" "${staging}/KrylithConfigVersion.cmake"
    DESTINATION "${package_folder}")

if(NOT PROJECT_IS_TOP_LEVEL)
    return()
endif()
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME krylith)
set(CPACK_PACKAGE_CONTACT "Krylith contributors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Sparse linear solver for GPUs and CPUs")
set(CPACK_PACKAGE_DESCRIPTION "The krylith program, and the libraries and headers to call the solver from a simulation.")
set(CPACK_PACKAGE_FILE_NAME "krylith-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Krylith;krylith;/")  # and not the Python package
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
if(MPI_CXX_HEADER_DIR MATCHES "^/usr/(lib|include)/.*(openmpi|mpich)")  # krylith.hpp includes mpi.h
    set(CPACK_DEBIAN_PACKAGE_DEPENDS lib${CMAKE_MATCH_2}-dev)
endif()
if(TARGET krylith_sundials)
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS libsundials-dev)
endif()
include(CPack)
