krylith_add_test(kernels_test RANKS 1 SOURCES cell_blocks_test.cpp kernels_test.cpp long_rows_test.cpp memory_test.cpp products_test.cpp)
krylith_add_test(multivector_test RANKS 1 SOURCES multivector_test.cpp)
