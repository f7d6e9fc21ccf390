krylith_add_layer(krylith_solver
    comm/communicator.cpp
    comm/partition.cpp
    matrix/system.cpp
    option_table.cpp)
target_include_directories(krylith_solver PUBLIC include)
target_link_libraries(krylith_solver PUBLIC krylith_kernels MPI::MPI_CXX fmt::fmt)
