krylith_add_test(solver_test RANKS 1 2 3 4 5 SOURCES
    communicator_test.cpp
    faults_test.cpp
    gmres_test.cpp
    methods_test.cpp
    partition_test.cpp
    preconditioners_test.cpp)
krylith_add_test(host_steps_test RANKS 1 SOURCES host_steps_test.cpp)
