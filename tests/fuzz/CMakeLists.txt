if(NOT KRYLITH_FUZZ)
    # Never built: it gives clang-tidy the flags.
    add_library(krylith_fuzz OBJECT EXCLUDE_FROM_ALL job_list.cpp readers.cpp)
    target_link_libraries(krylith_fuzz PRIVATE krylith_test_support krylith_drivers HDF5::HDF5)
    return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "KRYLITH_FUZZ needs libFuzzer; configure with -DCMAKE_CXX_COMPILER=clang++")
endif()

# The readers and what they call, instrumented, on one thread.
file(GLOB_RECURSE sources RELATIVE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/io/*.cpp")
list(FILTER sources EXCLUDE REGEX "checkpoint|files|output_file|survey|write")
list(APPEND sources solver/comm/alarm.cpp solver/comm/communicator.cpp solver/comm/partition.cpp
    solver/matrix/complex_rows.cpp solver/matrix/system.cpp)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/")
add_executable(krylith_fuzz readers.cpp ${sources})
target_link_libraries(krylith_fuzz PRIVATE krylith_kernels MPI::MPI_CXX HDF5::HDF5 LibArchive::LibArchive
    nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ZLIB::ZLIB)

set(sources drivers/batch/job_list.cpp drivers/batch/printable.cpp io/text_line.cpp solver/words.cpp)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/")
add_executable(krylith_fuzz_jobs job_list.cpp ${sources})

foreach(fuzzer krylith_fuzz krylith_fuzz_jobs)
    target_include_directories(${fuzzer} PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/solver/include")
    target_compile_options(${fuzzer} PRIVATE
        -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
    target_compile_definitions(${fuzzer} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer,address,undefined)
    target_link_libraries(${fuzzer} PRIVATE fmt::fmt)
endforeach()
