// CUDA vectors with cuSPARSE matrices.

#include <nvector/nvector_cuda.h>
#include <sunmatrix/sunmatrix_cusparse.h>

#include "support.hpp"

namespace {

using testing::HasSubstr;

// Three blocks [2 1; 0 d], as a block-diagonal matrix if the parameter says so, and else as CSR.
struct OnCuda : testing::TestWithParam<bool>, Objects {
    void SetUp() override {
        cusparseHandle_t cusparse = nullptr;
        if (cusparseCreate(&cusparse) != CUSPARSE_STATUS_SUCCESS) GTEST_SKIP() << "there is no GPU";
        own(cusparse, cusparseDestroy);
        x = own(N_VNew_Cuda(6, context), N_VDestroy), b = own(N_VClone(x), N_VDestroy);
        N_VConst(0, x), N_VConst(4, b);
        A = own(GetParam() ? SUNMatrix_cuSparse_NewBlockCSR(3, 2, 2, 3, cusparse, context)
                           : SUNMatrix_cuSparse_NewCSR(6, 6, 9, cusparse, context),
                SUNMatDestroy);
        krylith = solver(x, A, "");
    }
    int solve_with_middle(double d) {
        std::vector<double> entries{2, 1, 1, 2, 1, d, 2, 1, 4};
        std::vector<int> start{0, 2, 3, 5, 6, 8, 9}, column{0, 1, 1, 2, 3, 3, 4, 5, 5};
        SUNMatrix_cuSparse_CopyToDevice(A, entries.data(), start.data(), column.data());
        const int flag = SUNLinSolSetup(krylith, A);
        return flag != 0 ? flag : SUNLinSolSolve(krylith, A, x, b, 1e-12);
    }
    std::vector<double> solution() {
        N_VCopyFromDevice_Cuda(x);
        return {values(x).begin(), values(x).end()};
    }

    N_Vector x = nullptr, b = nullptr;
    SUNMatrix A = nullptr;
    SUNLinearSolver krylith = nullptr;
};
INSTANTIATE_TEST_SUITE_P(CsrAndBlocks, OnCuda, testing::Bool());

TEST_P(OnCuda, SolvesAndRecoversFromABadBlock) {
    for (const double d : {2.0, 8.0}) {
        ASSERT_EQ(solve_with_middle(d), 0) << SUNLinSol_KrylithLastError(krylith);
        EXPECT_THAT(solution(), testing::Pointwise(testing::DoubleNear(1e-11),
                                                   std::vector{0.0, 4.0, 2 - 2 / d, 4 / d, 1.5, 1.0}));
        EXPECT_EQ(solve_with_middle(NAN), SUNLS_PACKAGE_FAIL_REC);
        EXPECT_EQ(solve_with_middle(0), SUNLS_CONV_FAIL);
        EXPECT_THAT(SUNLinSol_KrylithLastError(krylith),
                    HasSubstr(GetParam() ? "block 1 (counting from 0) is singular" : "singular"));
    }
}

TEST_P(OnCuda, RefusesHostAndGpuTogether) {
    EXPECT_EQ(SUNLinSol_Krylith(x, matrix(6, 9), context), nullptr);
    EXPECT_THAT(SUNLinSol_KrylithLastError(nullptr), HasSubstr("A must be a cuSPARSE matrix"));
    ASSERT_EQ(solve_with_middle(1), 0);
    EXPECT_LT(SUNLinSolSolve(krylith, A, x, vector(6, 1), 1e-9), 0);
    EXPECT_THAT(SUNLinSol_KrylithLastError(krylith), HasSubstr("b must be a CUDA vector"));
}

}  // namespace
