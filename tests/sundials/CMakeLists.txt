foreach(part IN ITEMS cvode ida kinsol sunlinsolklu)
    if(NOT TARGET SUNDIALS::${part})
        message(STATUS "Krylith: SUNDIALS tests off, because this SUNDIALS has no ${part}")
        return()
    endif()
endforeach()

# With GoogleTest's own main, so that MPI is never started, as in a user's program.
add_executable(sundials_test contract_test.cpp integrators_test.cpp)
target_link_libraries(sundials_test PRIVATE Krylith::sundials krylith_flags GTest::gmock GTest::gtest_main
    SUNDIALS::cvode SUNDIALS::ida SUNDIALS::kinsol SUNDIALS::nvecserial SUNDIALS::sunlinsolklu SUNDIALS::sunmatrixdense)
target_include_directories(sundials_test PRIVATE "${PROJECT_SOURCE_DIR}/drivers/examples")
target_compile_options(sundials_test PRIVATE -O0)
target_compile_definitions(sundials_test PRIVATE KRYLITH_REFERENCE="${PROJECT_SOURCE_DIR}/data/reactor.csv")
add_dependencies(sundials_test reactor)
add_test(NAME sundials_test.1 COMMAND sundials_test)
set_tests_properties(sundials_test.1 PROPERTIES
    ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT};KRYLITH_REACTOR=$<TARGET_FILE:reactor>" TIMEOUT 300)

if(KRYLITH_SUNDIALS_HAS_CUDA)
    target_sources(sundials_test PRIVATE cuda_test.cu)
    target_link_libraries(sundials_test PRIVATE SUNDIALS::nveccuda SUNDIALS::sunmatrixcusparse CUDA::cusparse)
endif()

krylith_code_blocks(programs sundials.md c c)
foreach(source IN LISTS programs)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE Krylith::sundials SUNDIALS::cvode SUNDIALS::nvecserial krylith_flags m)
    target_compile_options(${name} PRIVATE -Wno-unused-parameter)
    add_test(NAME ${name}.1 COMMAND ${name})
    set_tests_properties(${name}.1 PROPERTIES ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT}" TIMEOUT 120)
endforeach()
