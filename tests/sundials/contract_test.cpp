// The solver alone, called as the integrators call it.

#include <sunmatrix/sunmatrix_dense.h>

#include "support.hpp"

namespace {

using testing::HasSubstr;
constexpr int n = 60;

struct Contract : testing::TestWithParam<int>, Objects {
    N_Vector x = vector(n, 0), b = vector(n, 1), weights = vector(n, 1);
    SUNMatrix A = matrix(n, 3 * n, GetParam());
    SUNLinearSolver krylith = solver(x, A, "--precond none");

    Contract() { fill(3); }

    // Unsymmetric, so that taking CSC for CSR would show.
    void fill(double diagonal, int reach = 1) {
        sunindextype count = 0;
        for (int i = 0; i < n; ++i) {
            for (const auto& [j, value] : {std::pair{i - reach, -1.5}, {i, diagonal}, {i + reach, -0.5}}) {
                if (j < 0 || j >= n) continue;
                SM_INDEXVALS_S(A)[count] = j;
                SM_DATA_S(A)[count++] = value;
            }
            SM_INDEXPTRS_S(A)[i + 1] = count;
        }
    }
    int solve(double tolerance) {
        SUNLinSolSetScalingVectors(krylith, weights, weights);
        SUNLinSolSetZeroGuess(krylith, SUNTRUE);
        return SUNLinSolSolve(krylith, A, x, b, tolerance);
    }
    double residual() {
        N_Vector r = vector(n, 0);
        SUNMatMatvec(A, x, r);
        N_VLinearSum(1, b, -1, r, r);
        return N_VWL2Norm(r, weights);
    }
    std::string error() const { return SUNLinSol_KrylithLastError(krylith); }
};
INSTANTIATE_TEST_SUITE_P(CsrAndCsc, Contract, testing::Values(CSR_MAT, CSC_MAT));

TEST_P(Contract, ToleranceIsAbsoluteOnTheResidualTimesThisSolvesWeights) {
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    for (const double largest : {1e6, 1.0, 1e3}) {
        for (int i = 0; i < n; ++i) values(weights)[i] = std::pow(largest, i / (n - 1.0));
        ASSERT_EQ(solve(1e-4), 0) << error();
        EXPECT_LE(residual(), 1e-4);
        EXPECT_GT(residual(), 1e-8) << "it went on for far longer than asked";
        EXPECT_NEAR(SUNLinSolResNorm(krylith), residual(), 1e-3 * residual());
        EXPECT_THAT(std::vector(values(b).begin(), values(b).end()), testing::Each(1.0));
    }
}

TEST_P(Contract, TakesAToleranceOutOfReachAsRoundingLevel) {
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    ASSERT_EQ(solve(0), 0) << error();
    EXPECT_LE(residual(), 1e-13);
}

TEST_P(Contract, ZeroGuessIgnoresXForOneSolve) {
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    N_VConst(NAN, x);
    ASSERT_EQ(solve(1e-9), 0) << error();
    EXPECT_GT(SUNLinSolNumIters(krylith), 0);
    ASSERT_EQ(SUNLinSolSolve(krylith, A, x, b, 1e-8), 0);
    EXPECT_EQ(SUNLinSolNumIters(krylith), 0);
    EXPECT_EQ(N_VDotProd(SUNLinSolResid(krylith), b), N_VDotProd(x, b));

    N_VConst(0, b);
    ASSERT_EQ(solve(1e-9), 0) << error();
    EXPECT_EQ(SUNLinSolNumIters(krylith), 0);
    EXPECT_EQ(N_VMaxNorm(SUNLinSolResid(krylith)), 0);
}

TEST_P(Contract, SolvesTheIntegratorsSystemWhateverTransposeSays) {
    ASSERT_EQ(SUNLinSol_KrylithSetOptions(krylith, "--transpose"), 0);
    fill(3);
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    ASSERT_EQ(solve(1e-9), 0) << error();
    EXPECT_LE(residual(), 1e-9);
}

TEST_P(Contract, FollowsNewValuesAndNewPatterns) {
    ASSERT_EQ(SUNLinSol_KrylithSetOptions(krylith, "--precond auto"), 0);
    for (const auto& [diagonal, reach] : {std::pair{3, 1}, {7, 1}, {7, 2}, {4, 2}, {4, 1}}) {
        fill(diagonal, reach);
        ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
        ASSERT_EQ(solve(1e-9), 0) << error();
        EXPECT_LE(residual(), 1e-9);
    }
    SM_INDEXVALS_S(A)[1] = 5;  // the same offsets, and another index
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    ASSERT_EQ(solve(1e-9), 0) << error();
    EXPECT_LE(residual(), 1e-9);
}

TEST_P(Contract, FailuresOfTheNumbersAreRecoverable) {
    fill(NAN);
    EXPECT_EQ(SUNLinSolSetup(krylith, A), SUNLS_PACKAGE_FAIL_REC);
    EXPECT_THAT(error(), HasSubstr("Jacobian holds NaN"));

    fill(3);
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    values(b)[3] = INFINITY;
    EXPECT_EQ(solve(1e-9), SUNLS_PACKAGE_FAIL_REC);
    values(b)[3] = 1;

    ASSERT_EQ(SUNLinSol_KrylithSetOptions(krylith, "--max-iters 2"), 0);
    EXPECT_EQ(solve(1e-9), SUNLS_CONV_FAIL);
    EXPECT_EQ(SUNLinSolLastFlag(krylith), SUNLS_CONV_FAIL);
    EXPECT_THAT(error(), HasSubstr("--max-iters"));
}

TEST_P(Contract, ASingularMatrixIsRecoverableUnderEveryPreconditioner) {
    for (const std::string name : {"auto", "none", "jacobi", "block-jacobi", "ilu0", "ilut", "amg", "lu"}) {
        ASSERT_EQ(SUNLinSol_KrylithSetOptions(krylith, ("--max-iters 200 --precond " + name).c_str()), 0);
        fill(3);
        SM_DATA_S(A)[0] = SM_DATA_S(A)[1] = SM_DATA_S(A)[2] = 0;  // the first row and column
        ASSERT_EQ(SUNLinSolSetup(krylith, A), 0) << name << ": " << error();
        EXPECT_EQ(solve(1e-9), SUNLS_CONV_FAIL) << name << ": " << error();
        fill(3);
        ASSERT_EQ(SUNLinSolSetup(krylith, A), 0) << name << ": " << error();
        EXPECT_EQ(solve(1e-9), 0) << name << ": " << error();
    }
}

TEST_P(Contract, WarningsOutlastTheIntegratorsLaterSolves) {
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    ASSERT_EQ(solve(1e-9), 0) << error();
    EXPECT_STREQ(SUNLinSol_KrylithWarnings(krylith), "");

    ASSERT_EQ(SUNLinSol_KrylithSetOptions(krylith, "--precond lu"), 0);
    SM_DATA_S(A)[0] = SM_DATA_S(A)[1] = SM_DATA_S(A)[2] = values(b)[0] = 0;  // singular, but consistent
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    ASSERT_EQ(solve(1e-9), 0) << error();
    fill(3);
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    ASSERT_EQ(solve(1e-9), 0) << error();
    EXPECT_THAT(SUNLinSol_KrylithWarnings(krylith), HasSubstr("singular"));
    EXPECT_STREQ(SUNLinSol_KrylithWarnings(nullptr), "");
}

TEST_P(Contract, BadInputIsFatalAndLeavesTheSolverUsable) {
    const auto expect_refused = [&](int code, const char* words) {
        EXPECT_LT(code, 0) << words;
        EXPECT_THAT(error(), HasSubstr(words));
    };
    expect_refused(solve(1e-9), "SUNLinSolSetup");
    expect_refused(SUNLinSol_KrylithSetOptions(krylith, "--precond magic"), "magic");
    expect_refused(SUNLinSol_KrylithSetOptions(krylith, nullptr), "options");
    expect_refused(SUNLinSolSetup(krylith, matrix(n + 1, n)), "61 by 61");
    SM_INDEXPTRS_S(A)[n] = 3 * n + 1;
    expect_refused(SUNLinSolSetup(krylith, A), "index pointers");
    fill(3);
    SM_INDEXVALS_S(A)[4] = n;
    expect_refused(SUNLinSolSetup(krylith, A), "60");

    fill(3);
    ASSERT_EQ(SUNLinSolSetup(krylith, A), 0);
    expect_refused(SUNLinSolSolve(krylith, A, x, vector(n - 1, 1), 1e-9), "b must be as long");
    expect_refused(solve(NAN), "tolerance");
    EXPECT_EQ(solve(1e-9), 0);
}

TEST_P(Contract, RefusesWhatItDoesNotTake) {
    const auto refusal = [&](N_Vector y, SUNMatrix matrix) {
        EXPECT_EQ(SUNLinSol_Krylith(y, matrix, context), nullptr);
        return std::string(SUNLinSol_KrylithLastError(nullptr));
    };
    EXPECT_THAT(refusal(x, own(SUNDenseMatrix(n, n, context), SUNMatDestroy)), HasSubstr("SUNSparseMatrix"));
    EXPECT_THAT(refusal(x, nullptr), HasSubstr("SUNSparseMatrix"));
    EXPECT_THAT(refusal(vector(5, 0), A), HasSubstr("y has 5"));
    N_Vector custom = own(N_VNewEmpty(context), N_VFreeEmpty);
    custom->ops->nvgetvectorid = [](N_Vector) { return SUNDIALS_NVEC_CUSTOM; };
    EXPECT_THAT(refusal(custom, A), HasSubstr("serial"));
    EXPECT_LT(SUNLinSol_KrylithSetOptions(solver(x, A, klu), "--precond lu"), 0);
}

}  // namespace
