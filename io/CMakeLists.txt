krylith_add_layer(krylith_io
    assembly.cpp
    binsparse.cpp
    checkpoint.cpp
    files.cpp
    formats.cpp
    fortran_format.cpp
    harwell_boeing.cpp
    harwell_boeing_header.cpp
    hdf5_choice.cpp
    hdf5_lock.cpp
    hdf5_object.cpp
    hdf5_read.cpp
    hdf5_slice.cpp
    hdf5_sparse.cpp
    hdf5_survey.cpp
    hdf5_write.cpp
    input.cpp
    lzf.cpp
    matrix_market_body.cpp
    matrix_market_header.cpp
    matrix_market_read.cpp
    matrix_market_write.cpp
    mutexes.cpp
    output_file.cpp
    petsc.cpp
    tar.cpp
    temporary_files.cpp
    text_file.cpp
    text_line.cpp
    vectors.cpp)
target_link_libraries(krylith_io PUBLIC krylith_solver
    PRIVATE HDF5::HDF5 LibArchive::LibArchive nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ZLIB::ZLIB)
# Optimising the JSON library would take long, for a text of a few lines.
set_source_files_properties(binsparse.cpp PROPERTIES COMPILE_OPTIONS -O0)
