krylith_add_layer(krylith_io
    assembly.cpp
    checkpoint.cpp
    files.cpp
    formats.cpp
    input.cpp
    mutexes.cpp
    output_file.cpp
    temporary_files.cpp
    text_file.cpp
    text_line.cpp
    vectors.cpp
    dumps/hypre.cpp
    dumps/matlab.cpp
    dumps/npy.cpp
    dumps/numpy.cpp
    dumps/table.cpp
    dumps/triplet_columns.cpp
    dumps/triplets.cpp
    dumps/variables.cpp
    harwell_boeing/fortran_format.cpp
    harwell_boeing/harwell_boeing.cpp
    harwell_boeing/header.cpp
    hdf5/binsparse.cpp
    hdf5/choice.cpp
    hdf5/lock.cpp
    hdf5/lzf.cpp
    hdf5/object.cpp
    hdf5/plain_array.cpp
    hdf5/read.cpp
    hdf5/slice.cpp
    hdf5/sparse.cpp
    hdf5/storage.cpp
    hdf5/survey.cpp
    hdf5/write.cpp
    matrix_market/body.cpp
    matrix_market/header.cpp
    matrix_market/read.cpp
    matrix_market/write.cpp
    petsc/petsc.cpp
    tar/tar.cpp)
target_link_libraries(krylith_io PUBLIC krylith_solver
    PRIVATE HDF5::HDF5 LibArchive::LibArchive nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ZLIB::ZLIB)
if(KRYLITH_HAS_MATIO)
    target_link_libraries(krylith_io PRIVATE Matio::Matio)
    target_compile_definitions(krylith_io PUBLIC KRYLITH_HAS_MATIO)
endif()
# Optimising the JSON library would take long, for a text of a few lines.
set_source_files_properties(hdf5/binsparse.cpp PROPERTIES COMPILE_OPTIONS -O0)
