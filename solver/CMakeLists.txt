krylith_add_layer(krylith_solver
    comm/communicator.cpp
    comm/halo.cpp
    comm/partition.cpp
    comm/placement.cpp
    krylov/error_estimate.cpp
    krylov/gmres.cpp
    krylov/restarts.cpp
    krylov/stopping.cpp
    matrix/distributed_matrix.cpp
    matrix/intake.cpp
    matrix/structure.cpp
    matrix/system.cpp
    matrix/transfer.cpp
    precond/block_jacobi.cpp
    precond/exact_factor.cpp
    precond/exact_lu.cpp
    precond/ilut_factor.cpp
    precond/incomplete_lu.cpp
    precond/policy.cpp
    precond/subdomain.cpp
    prepare/deficiency.cpp
    prepare/graph.cpp
    prepare/graph_partition.cpp
    prepare/matching.cpp
    prepare/ordering.cpp
    prepare/preparation.cpp
    prepare/working_system.cpp
    reference/reference.cpp
    attempt.cpp
    ladder.cpp
    linear_solver.cpp
    option_table.cpp)
target_include_directories(krylith_solver PUBLIC include)
target_link_libraries(krylith_solver PUBLIC krylith_kernels MPI::MPI_CXX fmt::fmt PRIVATE Eigen3::Eigen)
target_link_libraries(krylith_solver PRIVATE SuiteSparse::KLU SuiteSparse::AMD METIS::METIS)
