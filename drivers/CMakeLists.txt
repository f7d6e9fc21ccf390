# The public interface, as objects for the shared library and for whatever holds a copy of its own.
add_library(krylith_interface OBJECT
    c/batch.cpp
    c/krylith.cpp
    cpp/arrays.cpp
    cpp/batch_solver.cpp
    cpp/complex_solver.cpp
    cpp/entries.cpp
    cpp/files_read.cpp
    cpp/gathered_solver.cpp
    cpp/library.cpp
    cpp/saving.cpp
    cpp/settings.cpp
    cpp/setup.cpp
    cpp/solver.cpp)
set(public_headers
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/solver/include>"
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/cpp/include>"
    "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/c/include>")
target_include_directories(krylith_interface PUBLIC ${public_headers}
    PRIVATE "${PROJECT_BINARY_DIR}/include/krylith_drivers")
target_link_libraries(krylith_interface PUBLIC krylith_io)
target_compile_definitions(krylith_interface PRIVATE KRYLITH_VERSION="${PROJECT_VERSION}")
krylith_compile_in_batches(krylith_interface)

add_library(krylith SHARED)
add_library(Krylith::krylith ALIAS krylith)
target_include_directories(krylith PUBLIC ${public_headers})
# A project that has not enabled C++ can have neither of these, and needs neither.
set(has_cxx "$<BOOL:$<CXX_COMPILER_ID>>")
target_compile_features(krylith INTERFACE "$<${has_cxx}:cxx_std_20>")
target_link_libraries(krylith INTERFACE "$<${has_cxx}:MPI::MPI_CXX>" PRIVATE krylith_interface)
target_link_options(krylith PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cpp/exports.map")
set_target_properties(krylith PROPERTIES LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/cpp/exports.map"
    VERSION ${PROJECT_VERSION} SOVERSION ${KRYLITH_SOVERSION})

if(KRYLITH_HAS_SUNDIALS)
    add_subdirectory(sundials)
endif()
if(KRYLITH_HAS_FORTRAN)
    add_subdirectory(fortran)
endif()
if(KRYLITH_TESTS)
    add_subdirectory(examples)
endif()

krylith_add_layer(krylith_drivers
    batch/job.cpp
    batch/job_list.cpp
    batch/ledger.cpp
    batch/plan.cpp
    batch/printable.cpp
    batch/results.cpp
    batch/schedule.cpp
    batch/state_file.cpp
    batch/verdict.cpp
    bench/bench.cpp
    bench/benchmarks.cpp
    bench/cells.cpp
    bench/sequence.cpp
    bench/timing.cpp
    cli/batch.cpp
    cli/checkpointing.cpp
    cli/cli.cpp
    cli/command_line.cpp
    cli/common.cpp
    cli/convert.cpp
    cli/devices.cpp
    cli/generate.cpp
    cli/inspect.cpp
    cli/json.cpp
    cli/matrix_facts.cpp
    cli/outputs.cpp
    cli/progress.cpp
    cli/signal_trap.cpp
    cli/solve.cpp
    cli/solve_inputs.cpp
    cli/solve_report.cpp
    problems/known_solution.cpp
    problems/problems.cpp)
target_link_libraries(krylith_drivers PUBLIC krylith_interface PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS} Iconv::Iconv)
target_compile_definitions(krylith_drivers PRIVATE KRYLITH_VERSION="${PROJECT_VERSION}")
# Optimising these would take long and gain nothing that a user could notice.
set_source_files_properties(cli/command_line.cpp cli/json.cpp
    batch/job.cpp batch/ledger.cpp batch/plan.cpp batch/results.cpp batch/schedule.cpp batch/state_file.cpp
    batch/verdict.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(krylith_program cli/main.cpp)
target_link_libraries(krylith_program PRIVATE krylith_drivers)
set_target_properties(krylith_program PROPERTIES OUTPUT_NAME krylith)

add_subdirectory(petsc)
add_subdirectory(python)
