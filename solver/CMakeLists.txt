# To register a preconditioner, add its NAME here. Any file under precond/ defines `Factory NAME_factory()`.
set(preconditioners
    none
    jacobi
    block_jacobi
    ilu0
    ilut
    amg
    lu
    chebyshev
    schwarz
    fields
    rotated
    transformed)
list(TRANSFORM preconditioners APPEND "_factory()")
list(JOIN preconditioners ", " factory_calls)
configure_file(core/factories.cpp.in factories.cpp @ONLY)
set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/factories.cpp" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
file(GLOB_RECURSE preconditioner_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" precond/*.cpp)

krylith_add_layer(krylith_solver
    ${preconditioner_sources}
    "${CMAKE_CURRENT_BINARY_DIR}/factories.cpp"
    comm/alarm.cpp
    comm/communicator.cpp
    comm/cuda_aware.cpp
    comm/gathering.cpp
    comm/halo.cpp
    comm/mailbox.cpp
    comm/link.cpp
    comm/partition.cpp
    comm/placement.cpp
    comm/profile.cpp
    comm/shared_staging.cpp
    comm/transport.cpp
    comm/trials.cpp
    core/description.cpp
    core/registry.cpp
    krylov/bicgstab.cpp
    krylov/cg.cpp
    krylov/equations.cpp
    krylov/error_estimate.cpp
    krylov/least_residual.cpp
    krylov/gmres.cpp
    krylov/methods.cpp
    krylov/mixed_gmres.cpp
    krylov/past_solutions.cpp
    krylov/restarts.cpp
    krylov/short_recurrence.cpp
    krylov/side_solver.cpp
    krylov/singular.cpp
    krylov/stopping.cpp
    krylov/sums.cpp
    matrix/algebra.cpp
    matrix/complex_rows.cpp
    matrix/constraints.cpp
    matrix/definiteness.cpp
    matrix/derived.cpp
    matrix/diagonal.cpp
    matrix/distributed_matrix.cpp
    matrix/equilibration.cpp
    matrix/fields.cpp
    matrix/halo_rows.cpp
    matrix/index_set.cpp
    matrix/intake.cpp
    matrix/nodal_layout.cpp
    matrix/graph_shape.cpp
    matrix/sample.cpp
    matrix/structure.cpp
    matrix/system.cpp
    matrix/transfer.cpp
    matrix/twins.cpp
    policy/choices.cpp
    policy/costs.cpp
    policy/escalation.cpp
    policy/refresh_policy.cpp
    prepare/bisection.cpp
    prepare/cut_refinement.cpp
    prepare/deficiency.cpp
    prepare/graph.cpp
    prepare/graph_partition.cpp
    prepare/matching.cpp
    prepare/ordering.cpp
    prepare/preparation.cpp
    prepare/symmetry.cpp
    prepare/transversal.cpp
    prepare/weighted_graph.cpp
    prepare/working_system.cpp
    reference/reference.cpp
    attempt.cpp
    callbacks.cpp
    ending.cpp
    forecast.cpp
    ladder.cpp
    linear_solver.cpp
    memory_budget.cpp
    option_table.cpp
    orientation.cpp
    solving.cpp
    stages.cpp
    words.cpp)
# No fused multiply-adds, so that a vector gets the same bits alone and in a block.
set_source_files_properties(precond/direct/exact_factor.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
target_include_directories(krylith_solver PUBLIC include)
target_link_libraries(krylith_solver PUBLIC krylith_kernels MPI::MPI_CXX fmt::fmt PRIVATE Eigen3::Eigen)
target_link_libraries(krylith_solver PRIVATE SuiteSparse::BTF SuiteSparse::AMD)
