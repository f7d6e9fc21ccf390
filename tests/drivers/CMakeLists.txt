add_subdirectory(cpp)

krylith_add_test(drivers_test RANKS 1 2 3 4 LIBRARIES krylith_drivers nlohmann_json::nlohmann_json
    HDF5::HDF5 LibArchive::LibArchive SOURCES
    batch_test.cpp
    bench_test.cpp
    cluster_test.cpp
    collection_test.cpp
    commands_test.cpp
    outputs_test.cpp
    problems_test.cpp
    program.cpp
    reference_test.cpp
    solve_test.cpp)

# The real program under mpirun: one solve that must succeed, and one whose status must get through.
set(program ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 $<TARGET_FILE:krylith_program>)
add_test(NAME program.solves COMMAND ${program} solve ${PROJECT_SOURCE_DIR}/data/reacting.mtx --validate -o x.h5)
add_test(NAME program.refuses COMMAND sh -c "\"$@\"; test $? -eq 2" sh ${program} solve absent.mtx)
set_tests_properties(program.solves program.refuses PROPERTIES
    ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT}" PROCESSORS 2 TIMEOUT 120)

krylith_add_test(c_test RANKS 1 3 LIBRARIES Krylith::krylith SOURCES c_test.cpp)

if(KRYLITH_HAS_FORTRAN)
    find_package(MPI QUIET COMPONENTS Fortran)
    if(MPI_Fortran_HAVE_F90_MODULE)
        add_executable(fortran_test fortran_test.f90)
        target_link_libraries(fortran_test PRIVATE Krylith::fortran MPI::MPI_Fortran krylith_flags)
        target_compile_options(fortran_test PRIVATE -O0)
        foreach(ranks 1 3)
            add_test(NAME fortran_test.${ranks}
                     COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:fortran_test>)
            set_tests_properties(fortran_test.${ranks} PROPERTIES
                ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT}" PROCESSORS ${ranks} TIMEOUT 120)
        endforeach()
    else()
        message(STATUS "Krylith: fortran_test off, because MPI has no module for this Fortran compiler")
    endif()
endif()

foreach(ranks RANGE 1 4)
    add_test(NAME regression.${ranks}
             COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:krylith_program>
                     batch ${PROJECT_SOURCE_DIR}/data/regression.jobs --state /dev/null --junit regression.${ranks}.xml)
    set_tests_properties(regression.${ranks} PROPERTIES
        ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT}" PROCESSORS ${ranks} TIMEOUT 120)
endforeach()

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
    add_test(NAME program.batch COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/batch_processes.py)
    add_test(NAME program.cluster COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/cluster_processes.py)
    add_test(NAME program.stages COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/stages_processes.py)
    set_tests_properties(program.batch program.cluster program.stages PROPERTIES PROCESSORS 4 TIMEOUT 600 ENVIRONMENT
        "${KRYLITH_TEST_ENVIRONMENT};KRYLITH_PROGRAM=$<TARGET_FILE:krylith_program>;KRYLITH_MPIEXEC=${MPIEXEC_EXECUTABLE}")
else()
    message(STATUS "Krylith: the tests of real processes off, because Python 3.10 or newer was not found")
endif()
