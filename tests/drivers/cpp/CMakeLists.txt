krylith_add_test(cpp_test RANKS 1 3 LIBRARIES krylith_interface SOURCES interface_test.cpp sequence_test.cpp)
