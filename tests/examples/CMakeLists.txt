# krylith_compare_example(name ranks references command...): on the CPU, and on the GPU if there is one.
function(krylith_compare_example name ranks references)
    set(compare bash "${CMAKE_CURRENT_SOURCE_DIR}/compare.sh")
    list(TRANSFORM references PREPEND "${PROJECT_SOURCE_DIR}/data/")
    set(tests ${name}.${ranks})
    add_test(NAME ${name}.${ranks} COMMAND ${compare} ${references} -- ${ARGN})
    if(KRYLITH_HAS_CUDA)
        list(APPEND tests ${name}.gpu.${ranks})
        add_test(NAME ${name}.gpu.${ranks} COMMAND ${compare} --gpu ${references} -- ${ARGN})
    endif()
    set_tests_properties(${tests} PROPERTIES
        ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT}" PROCESSORS ${ranks} SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

foreach(ranks 1 3)
    krylith_compare_example(bratu ${ranks} "bratu.txt;bratu_continuation.txt"
        ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:bratu>)
endforeach()
if(KRYLITH_HAS_FORTRAN)
    krylith_compare_example(bratu_fortran 1 bratu.txt $<TARGET_FILE:bratu_fortran>)
endif()

set(recorded "${PROJECT_SOURCE_DIR}/data/diffusive.h5")
add_test(NAME replay COMMAND replay "--precond amg" ${recorded} ${recorded})
set_tests_properties(replay PROPERTIES PASS_REGULAR_EXPRESSION ": converged after .*: converged after")
