find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

krylith_add_layer(krylith_test_support support/main.cpp support/support.cpp support/test_device.cpp)
# Alone, so that a test can bring a main() of its own.
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(krylith_test_support PUBLIC krylith_solver GTest::gtest GTest::gmock rapidcheck)
target_compile_definitions(krylith_test_support PRIVATE
    KRYLITH_SOURCE_DIR="${PROJECT_SOURCE_DIR}" KRYLITH_TEST_DATA="${KRYLITH_TEST_DATA}")
# Test code is not worth optimising, and compiles three times as fast without.
target_compile_options(krylith_test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O0>)

# Open MPI 4 and 5 refuse root, and more ranks than cores, unless told. MPI itself leaks at exit.
set(KRYLITH_TEST_ENVIRONMENT
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe ASAN_OPTIONS=detect_leaks=0)
if(KRYLITH_SANITIZE)
    list(APPEND KRYLITH_TEST_ENVIRONMENT KRYLITH_SANITIZED=1)
endif()

# krylith_add_test(name SOURCES ... LIBRARIES ... RANKS 1 2 ...): one program, run on each rank count.
function(krylith_add_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES;RANKS")
    add_executable(${name} ${test_SOURCES})
    target_link_libraries(${name} PRIVATE krylith_test_support ${test_LIBRARIES})
    foreach(ranks IN LISTS test_RANKS)
        add_test(NAME ${name}.${ranks}
                 COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${name}>)
        set_tests_properties(${name}.${ranks} PROPERTIES
            ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT}" PROCESSORS ${ranks} TIMEOUT 600)
    endforeach()
endfunction()

add_subdirectory(docs)
add_subdirectory(examples)
add_subdirectory(packaging)
add_subdirectory(kernels)
add_subdirectory(solver)
add_subdirectory(io)
if(TARGET krylith_petsc)
    add_subdirectory(petsc)
endif()
add_subdirectory(python)
if(KRYLITH_HAS_SUNDIALS)
    add_subdirectory(sundials)
endif()
add_subdirectory(fuzz)
add_subdirectory(drivers)
add_subdirectory(machine)

# With the GPUs and the data hidden, KRYLITH_TEST_REQUIRE must make these fail.
add_test(NAME required.gpu COMMAND kernels_test --gtest_filter=*/gpu)
add_test(NAME required.data COMMAND drivers_test --gtest_filter=Collection.*/cpu)
set_tests_properties(required.gpu required.data PROPERTIES
    ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT};KRYLITH_TEST_REQUIRE=gpu,data;CUDA_VISIBLE_DEVICES=-1;KRYLITH_TEST_DATA=absent"
    PASS_REGULAR_EXPRESSION "KRYLITH_TEST_REQUIRE asks for .*FAILED TEST" TIMEOUT 120)
