if(KRYLITH_SANITIZE)
    return()  # A plain interpreter cannot load a sanitized library.
endif()
set(petsc_environment "PETSC_DIR=${PETSC_PREFIX}")
function(krylith_require_petsc4py result python)
    execute_process(COMMAND "${CMAKE_COMMAND}" -E env ${petsc_environment} "${python}" -c "import numpy, petsc4py.lib"
        RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()
find_program(KRYLITH_PYTHON_WITH_PETSC python3 VALIDATOR krylith_require_petsc4py)
if(NOT KRYLITH_PYTHON_WITH_PETSC)
    message(STATUS "Krylith: PETSc tests off, because no python3 has petsc4py")
    return()
endif()
foreach(ranks 1 3)
    add_test(NAME petsc.${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
        "${KRYLITH_PYTHON_WITH_PETSC}" "${CMAKE_CURRENT_SOURCE_DIR}/plugin.py")
    set_tests_properties(petsc.${ranks} PROPERTIES PROCESSORS ${ranks} TIMEOUT 300 ENVIRONMENT
        "${KRYLITH_TEST_ENVIRONMENT};${petsc_environment};PETSC_OPTIONS=-dll_append $<TARGET_FILE:krylith_petsc>")
endforeach()
