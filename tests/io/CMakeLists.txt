krylith_add_test(io_test RANKS 1 2 3 4 LIBRARIES krylith_io LibArchive::LibArchive SOURCES
    binary_files_test.cpp
    dumps_test.cpp
    expected.cpp
    files_test.cpp
    harwell_boeing_test.cpp
    matrix_market_test.cpp)
krylith_add_test(hdf5_test RANKS 1 2 3 4 LIBRARIES krylith_io HDF5::HDF5 SOURCES
    binsparse_test.cpp
    expected.cpp
    hdf5_links_test.cpp
    hdf5_test.cpp)
set_tests_properties(hdf5_test.1 PROPERTIES FAIL_REGULAR_EXPRESSION "HDF5-DIAG|infinite loop")
krylith_add_test(threads_test RANKS 1 2 LIBRARIES krylith_interface SOURCES threads_test.cpp)

# Not built with the project's flags: a sanitizer's library cannot be preloaded into every process.
add_library(file_system_stand_in MODULE file_system_stand_in.cpp)
target_link_libraries(file_system_stand_in PRIVATE ${CMAKE_DL_LIBS})
find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
    add_test(NAME program.file_system
             COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/file_system_processes.py)
    set(environment ${KRYLITH_TEST_ENVIRONMENT} KRYLITH_PROGRAM=$<TARGET_FILE:krylith_program>
        KRYLITH_MPIEXEC=${MPIEXEC_EXECUTABLE} KRYLITH_STAND_IN=$<TARGET_FILE:file_system_stand_in>)
    set_tests_properties(program.file_system PROPERTIES PROCESSORS 3 TIMEOUT 600 ENVIRONMENT "${environment}")
else()
    message(STATUS "Krylith: program.file_system off, because Python 3.10 or newer was not found")
endif()
