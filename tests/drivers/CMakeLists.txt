krylith_add_test(drivers_test RANKS 1 2 3 4 LIBRARIES krylith_drivers nlohmann_json::nlohmann_json SOURCES
    bench_test.cpp
    commands_test.cpp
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
