if(NOT KRYLITH_FUZZ)
    # Never built: it gives clang-tidy the flags.
    add_library(krylith_fuzz OBJECT EXCLUDE_FROM_ALL readers.cpp)
    target_link_libraries(krylith_fuzz PRIVATE krylith_test_support krylith_io HDF5::HDF5)
    return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
    message(FATAL_ERROR "KRYLITH_FUZZ needs libFuzzer; configure with -DCMAKE_CXX_COMPILER=clang++")
endif()

# The readers and what they call, instrumented, on one thread.
set(sources assembly.cpp formats.cpp fortran_format.cpp harwell_boeing.cpp harwell_boeing_header.cpp
    hdf5_object.cpp hdf5_read.cpp hdf5_slice.cpp hdf5_sparse.cpp input.cpp matrix_market_body.cpp
    matrix_market_header.cpp matrix_market_read.cpp petsc.cpp tar.cpp text_file.cpp text_line.cpp vectors.cpp)
list(TRANSFORM sources PREPEND io/)
list(APPEND sources solver/comm/communicator.cpp solver/comm/partition.cpp solver/matrix/system.cpp)
list(TRANSFORM sources PREPEND "${PROJECT_SOURCE_DIR}/")
add_executable(krylith_fuzz readers.cpp ${sources})
target_include_directories(krylith_fuzz PRIVATE "${PROJECT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/solver/include")
target_compile_options(krylith_fuzz PRIVATE
    -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_definitions(krylith_fuzz PRIVATE _GLIBCXX_ASSERTIONS)
target_link_options(krylith_fuzz PRIVATE -fsanitize=fuzzer,address,undefined)
target_link_libraries(krylith_fuzz PRIVATE MPI::MPI_CXX fmt::fmt HDF5::HDF5 LibArchive::LibArchive ZLIB::ZLIB)
