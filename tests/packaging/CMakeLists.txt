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
