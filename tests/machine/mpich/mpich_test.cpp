#include <cstdlib>

#include <gtest/gtest.h>

#include "solver/comm/cuda_aware.hpp"

// As in MPICH 3.4, whose second query asserts that the first has failed.
extern "C" int MPIX_GPU_query_support(int, int* is_supported) {
    *is_supported = 1;
    return 0;
}
extern "C" int MPIX_Query_cuda_support() { std::abort(); }

TEST(Mpich, IsAskedAboutCudaWithoutTheQueryThatAsserts) { EXPECT_TRUE(krylith::mpi_is_cuda_aware()); }
