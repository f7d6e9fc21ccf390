krylith_add_test(cpp_test RANKS 1 3 LIBRARIES krylith_interface
    SOURCES bus_traffic.cpp gathering_test.cpp interface_test.cpp sequence_test.cpp)
if(KRYLITH_HAS_CUDA)
    target_link_libraries(cpp_test PRIVATE CUDA::toolkit)
    target_link_options(cpp_test PRIVATE LINKER:--wrap=cudaMemcpyAsync)
endif()
krylith_add_test(complex_test RANKS 1 3 LIBRARIES krylith_interface Eigen3::Eigen SOURCES complex_test.cpp)
krylith_add_test(cells_test RANKS 1 LIBRARIES krylith_interface Eigen3::Eigen SOURCES batch_solver_test.cpp)
