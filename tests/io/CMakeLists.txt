krylith_add_test(io_test RANKS 1 2 3 4 LIBRARIES krylith_io SOURCES
    expected.cpp)
