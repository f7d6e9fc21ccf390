set(check bash "${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh")
add_test(NAME exports.krylith COMMAND ${check} $<TARGET_FILE:krylith> solver/include drivers/cpp/include drivers/c/include
         WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
if(KRYLITH_HAS_SUNDIALS)
    add_test(NAME exports.sundials COMMAND ${check} $<TARGET_FILE:krylith_sundials> drivers/sundials/include
             WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
endif()

# scripts/check_packages.sh builds this file. The target only tells clang-tidy its flags.
add_library(consumer_flags OBJECT EXCLUDE_FROM_ALL consumer/solve.cpp)
target_link_libraries(consumer_flags PRIVATE Krylith::krylith krylith_flags)

foreach(kind IN ITEMS binary source)
    add_executable(release_${kind} release/caller.cpp)
    target_link_libraries(release_${kind} PRIVATE Krylith::krylith krylith_flags)
    target_compile_options(release_${kind} PRIVATE -O0)
    add_test(NAME release.${kind}
             COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 1 $<TARGET_FILE:release_${kind}>)
endforeach()
target_include_directories(release_binary BEFORE PRIVATE release/include)
set_tests_properties(release.binary release.source PROPERTIES ENVIRONMENT "${KRYLITH_TEST_ENVIRONMENT}" TIMEOUT 120)
