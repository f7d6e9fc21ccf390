krylith_add_test(drivers_test RANKS 1 2 3 4 LIBRARIES krylith_drivers SOURCES
    problems_test.cpp)
