krylith_add_layer(krylith_io
    assembly.cpp
    output_file.cpp)
target_link_libraries(krylith_io PUBLIC krylith_solver PRIVATE LibArchive::LibArchive OpenMP::OpenMP_CXX)
