krylith_add_layer(krylith_drivers
    bench/bench.cpp
    bench/benchmarks.cpp
    cli/cli.cpp
    cli/command_line.cpp
    cli/common.cpp
    cli/convert.cpp
    cli/devices.cpp
    cli/generate.cpp
    cli/inspect.cpp
    cli/json.cpp
    cli/matrix_facts.cpp
    cli/progress.cpp
    cli/solve.cpp
    cli/solve_report.cpp
    problems/problems.cpp)
target_link_libraries(krylith_drivers PUBLIC krylith_io PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(krylith_drivers PRIVATE KRYLITH_VERSION="${PROJECT_VERSION}")
# Optimising these would take long and gain nothing that a user could notice.
set_source_files_properties(cli/command_line.cpp cli/json.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(krylith_program cli/main.cpp)
target_link_libraries(krylith_program PRIVATE krylith_drivers)
set_target_properties(krylith_program PROPERTIES OUTPUT_NAME krylith)
