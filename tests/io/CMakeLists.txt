krylith_add_test(io_test RANKS 1 2 3 4 LIBRARIES krylith_io LibArchive::LibArchive SOURCES
    binary_files_test.cpp
    expected.cpp
    files_test.cpp
    harwell_boeing_test.cpp
    matrix_market_test.cpp)
krylith_add_test(hdf5_test RANKS 1 2 3 4 LIBRARIES krylith_io HDF5::HDF5 SOURCES
    binsparse_test.cpp
    expected.cpp
    hdf5_test.cpp)
set_tests_properties(hdf5_test.1 PROPERTIES FAIL_REGULAR_EXPRESSION "HDF5-DIAG|infinite loop")
