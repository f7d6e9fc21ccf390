krylith_add_test(solver_test RANKS 1 2 3 4 5 LIBRARIES Eigen3::Eigen SOURCES
    communicator_test.cpp
    elements_test.cpp
    faults_test.cpp
    gmres_test.cpp
    methods_test.cpp
    multigrid_test.cpp
    partition_test.cpp
    preconditioners_test.cpp)
krylith_add_test(host_steps_test RANKS 1 SOURCES host_steps_test.cpp)
krylith_add_test(endings_test RANKS 1 2 4 SOURCES
    endings_test.cpp
    equilibration_test.cpp
    estimate_test.cpp
    hard_systems.cpp
    stages_test.cpp
    trust_test.cpp)
krylith_add_test(blocks_test RANKS 1 2 3 4 5 SOURCES blocks_test.cpp)
krylith_add_test(policy_test RANKS 1 SOURCES policy_test.cpp)
krylith_add_test(automatic_test RANKS 1 3 SOURCES automatic_test.cpp)
krylith_add_test(nesting_test RANKS 1 2 3 SOURCES columns_test.cpp nesting_test.cpp)
krylith_add_test(direct_test RANKS 1 2 LIBRARIES Eigen3::Eigen SOURCES exact_lu_test.cpp complex_factors_test.cpp multifrontal_test.cpp preparation_test.cpp)
krylith_add_test(analysis_test RANKS 1 SOURCES analysis_test.cpp)
krylith_add_test(fields_test RANKS 1 3 SOURCES coupled_systems.cpp fields_test.cpp)
