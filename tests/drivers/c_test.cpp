#include <cmath>
#include <numeric>
#include <stdexcept>
#include <thread>

#include <krylith/krylith.h>

#include "kernels/array.hpp"
#include "tests/support/required.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::HasSubstr;
using testing::Pointwise;

void expect_refused(int status, const std::string& text) {
    EXPECT_EQ(status, KRYLITH_BAD_INPUT) << text;
    EXPECT_THAT(krylith_last_error(), HasSubstr(text));
}

// `wrong` on the last rank alone.
template <class T>
T on_last(std::type_identity_t<T> wrong, T right) {
    return world().rank() == world().size() - 1 ? wrong : right;
}

// Each rank has 20 rows of tridiag(-2, 4, -1), and x is 1, 2, 3, ...
template <class Integer>
struct Rod {
    static constexpr int rows = 20;
    std::vector<Integer> row_start, row, column;
    std::vector<double> values, b, x;

    explicit Rod(int base = 0) : row_start{base} {
        const int first = rows * world().rank();
        for (int i = first; i < first + rows; ++i) {
            x.push_back(i + 1);
            b.push_back(0);
            for (int j = std::max(i - 1, 0); j < std::min(i + 2, rows * world().size()); ++j) {
                row.push_back(i + base);
                column.push_back(j + base);
                values.push_back(j < i ? -2 : j == i ? 4 : -1);
                b.back() += values.back() * (j + 1);
            }
            row_start.push_back(entries() + base);
        }
    }
    std::int64_t entries() const { return std::ssize(values); }
};

// Diagonal operators, with the diagonal 1, 2, 3, ... on each rank.
struct Calls {
    int made = 0, fail_at = -1;
};
int multiply(void* context, std::int64_t rows, const double* x, double* y) {
    for (int i = 0; i < rows; ++i) y[i] = (i + 1) * x[i];
    auto& calls = *static_cast<Calls*>(context);
    return ++calls.made == calls.fail_at ? 7 : 0;
}
int divide(void* context, std::int64_t rows, const double* x, double* y) {
    for (int i = 0; i < rows; ++i) y[i] = x[i] / (i + 1);
    auto& calls = *static_cast<Calls*>(context);
    return ++calls.made == calls.fail_at ? 7 : 0;
}

class CInterface : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(krylith_create(&solver), KRYLITH_OK);
        ASSERT_EQ(krylith_set_communicator(solver, MPI_Comm_c2f(MPI_COMM_WORLD)), KRYLITH_OK);
    }
    void TearDown() override { krylith_destroy(solver); }

    int set_rod() {
        return krylith_set_csr(solver, rows, rod.entries(), rod.row_start.data(), rod.column.data(),
                               rod.values.data(), 32, 0);
    }
    int solve(const std::vector<double>& b) {
        x.assign(b.size(), 0);
        return krylith_solve(solver, rows, static_cast<int>(b.size() / rows), b.data(), x.data());
    }
    void expect_rod_solves() {
        EXPECT_EQ(solve(rod.b), KRYLITH_OK) << krylith_last_error();
        EXPECT_THAT(x, Pointwise(DoubleNear(1e-6), rod.x));
    }
    static std::vector<double> diagonal() {
        std::vector<double> values(rows);
        std::iota(values.begin(), values.end(), 1);
        return values;
    }

    template <class Integer>
    void expect_both_forms_solve(int base) {
        const Rod<Integer> A(base);
        const int bits = 8 * sizeof(Integer);
        EXPECT_EQ(krylith_set_csr(solver, rows, A.entries(), A.row_start.data(), A.column.data(),
                                  A.values.data(), bits, base),
                  KRYLITH_OK);
        expect_rod_solves();
        EXPECT_EQ(krylith_set_triplets(solver, rows, A.entries(), A.row.data(), A.column.data(),
                                       A.values.data(), bits, base),
                  KRYLITH_OK);
        expect_rod_solves();
    }

    static constexpr int rows = Rod<int>::rows;
    krylith_solver* solver = nullptr;
    Rod<int> rod;
    std::vector<double> x;
    Calls calls;
};

TEST_F(CInterface, TakesEveryFormOfMatrix) {
    for (const int base : {0, 1}) {
        expect_both_forms_solve<std::int32_t>(base);
        expect_both_forms_solve<std::int64_t>(base);
    }
}

TEST_F(CInterface, TakesNullArraysFromRanksWithNoRows) {
    const int zero = 0, mine = world().is_root() ? 1 : 0;
    const double two = 2;
    double answer = 0;
    const int* index = mine != 0 ? &zero : nullptr;
    const double* value = mine != 0 ? &two : nullptr;
    EXPECT_EQ(krylith_set_triplets(solver, mine, mine, index, index, value, 32, 0), KRYLITH_OK);
    EXPECT_EQ(krylith_solve(solver, mine, 1, value, mine != 0 ? &answer : nullptr), KRYLITH_OK);
    EXPECT_NEAR(answer, mine, 1e-8);
}

TEST_F(CInterface, SolvesSeveralRightHandSidesWithUpdatedValues) {
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    std::vector<double> b(rows), wanted(rows);
    b.insert(b.end(), rod.b.begin(), rod.b.end());
    wanted.insert(wanted.end(), rod.x.begin(), rod.x.end());
    for (const int reuse :
         {KRYLITH_REUSE_AUTO, KRYLITH_REUSE_PRECONDITIONER, KRYLITH_REUSE_ANALYSIS, KRYLITH_REUSE_NOTHING}) {
        for (double& value : rod.values) value *= 2;
        for (double& value : wanted) value /= 2;
        EXPECT_EQ(krylith_update_values(solver, rod.entries(), rod.values.data(), reuse), KRYLITH_OK);
        EXPECT_EQ(solve(b), KRYLITH_OK);
        EXPECT_THAT(x, Pointwise(DoubleNear(1e-6), wanted));
        EXPECT_GT(krylith_iterations(solver), 0);
    }
}

TEST_F(CInterface, KeepsAToleranceUntilItIsTakenBack) {
    ASSERT_EQ(krylith_set_options(solver, "--precond none"), KRYLITH_OK);
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    EXPECT_EQ(krylith_set_tolerance(solver, 1e-1, -1), KRYLITH_OK);
    EXPECT_EQ(solve(rod.b), KRYLITH_OK);
    EXPECT_GT(krylith_relative_residual(solver), 1e-7);
    EXPECT_EQ(krylith_set_tolerance(solver, -1, -1), KRYLITH_OK);
    EXPECT_EQ(solve(rod.b), KRYLITH_OK);
    EXPECT_LE(krylith_relative_residual(solver), 1e-8);
}

TEST_F(CInterface, SaysWhyASolveEnded) {
    ASSERT_EQ(krylith_set_options(solver, "--precond none --max-iters 2"), KRYLITH_OK);
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    EXPECT_EQ(solve(rod.b), KRYLITH_MAX_ITERATIONS);
    EXPECT_EQ(krylith_iterations(solver), 2);
    EXPECT_THAT(krylith_last_error(), HasSubstr("iteration limit"));

    const krylith_monitor stop_at_third = [](void*, int iteration, double) { return iteration >= 3 ? 1 : 0; };
    ASSERT_EQ(krylith_set_options(solver, "--max-iters 1000"), KRYLITH_OK);
    EXPECT_EQ(krylith_set_monitor(solver, on_last<krylith_monitor>(stop_at_third, nullptr), nullptr),
              KRYLITH_OK);
    EXPECT_EQ(solve(rod.b), KRYLITH_INTERRUPTED);
    EXPECT_EQ(krylith_set_monitor(solver, nullptr, nullptr), KRYLITH_OK);
    expect_rod_solves();
}

TEST_F(CInterface, PassesWarningsOn) {
    ASSERT_EQ(krylith_set_options(solver, "--precond jacobi --max-iters 1"), KRYLITH_OK);
    rod.values[on_last<std::size_t>(rod.values.size() - 1, 0)] = 0;
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    solve(rod.b);
    EXPECT_THAT(krylith_warnings(solver), HasSubstr("diagonal"));
    EXPECT_STREQ(krylith_last_warnings(), krylith_warnings(solver));
}

TEST_F(CInterface, SolvesWithCallbacksAndNoMatrix) {
    ASSERT_EQ(krylith_set_operator(solver, rows, multiply, &calls), KRYLITH_OK);
    EXPECT_EQ(solve(diagonal()), KRYLITH_OK);
    EXPECT_THAT(x, Each(DoubleNear(1, 1e-6)));
    EXPECT_GT(krylith_iterations(solver), 10);
    ASSERT_EQ(krylith_set_preconditioner(solver, divide, &calls), KRYLITH_OK);
    EXPECT_EQ(solve(diagonal()), KRYLITH_OK);
    EXPECT_EQ(krylith_iterations(solver), 1);

    expect_refused(krylith_update_values(solver, 0, nullptr, KRYLITH_REUSE_AUTO), "set the matrix first");
    EXPECT_EQ(krylith_set_operator(solver, 0, nullptr, nullptr), KRYLITH_OK);
    expect_refused(solve(diagonal()), "set the matrix or the operator first");
    EXPECT_EQ(krylith_set_preconditioner(solver, nullptr, nullptr), KRYLITH_OK);
    EXPECT_EQ(set_rod(), KRYLITH_OK);
    expect_rod_solves();
}

TEST_F(CInterface, ReportsACallbackThatFailsOnOneRank) {
    calls.fail_at = on_last(4, -1);
    ASSERT_EQ(krylith_set_operator(solver, rows, multiply, &calls), KRYLITH_OK);
    expect_refused(solve(diagonal()), "multiply failed with status 7");
    Calls preconditioner{.fail_at = on_last(1, -1)};
    ASSERT_EQ(krylith_set_preconditioner(solver, divide, &preconditioner), KRYLITH_OK);
    expect_refused(solve(diagonal()), "precondition failed with status 7");
    EXPECT_EQ(solve(diagonal()), KRYLITH_OK);
}

TEST_F(CInterface, RefusesACallFromItsOwnCallback) {
    const krylith_monitor meddler = [](void* context, int, double) {
        expect_refused(krylith_set_options(static_cast<krylith_solver*>(context), ""), "its own callback");
        return 1;
    };
    ASSERT_EQ(krylith_set_options(solver, "--precond none"), KRYLITH_OK);
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    ASSERT_EQ(krylith_set_monitor(solver, on_last<krylith_monitor>(meddler, nullptr), solver), KRYLITH_OK);
    EXPECT_EQ(solve(rod.b), KRYLITH_INTERRUPTED);
}

TEST_F(CInterface, LetsNoExceptionThrough) {
    const krylith_apply thrower = [](void*, std::int64_t, const double*, double*) -> int {
        throw std::runtime_error("thrown by the caller");
    };
    ASSERT_EQ(krylith_set_operator(solver, rows, thrower, nullptr), KRYLITH_OK);
    EXPECT_LT(solve(rod.b), 0);
    EXPECT_THAT(krylith_last_error(), HasSubstr("thrown by the caller"));
}

TEST_F(CInterface, RefusesOneRanksBadMatrixOnAll) {
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    const std::int64_t entries = rod.entries();
    const int *start = rod.row_start.data(), *row = rod.row.data(), *column = rod.column.data();
    const double* values = rod.values.data();
    const auto csr = [&](auto... arguments) { return krylith_set_csr(solver, arguments...); };
    expect_refused(csr(on_last(-1, rows), entries, start, column, values, 32, 0), "rows is -1");
    expect_refused(csr(on_last(INT64_MAX, std::int64_t{rows}), entries, start, column, values, 32, 0),
                   "rows is 9");
    expect_refused(csr(rows, on_last(-3, entries), start, column, values, 32, 0), "entries is -3");
    expect_refused(csr(rows, on_last(5, entries), start, column, values, 32, 0), "row_start");
    expect_refused(csr(rows, entries, on_last(nullptr, start), column, values, 32, 0), "row_start is NULL");
    expect_refused(csr(rows, entries, start, on_last(nullptr, column), values, 32, 0), "column is NULL");
    expect_refused(csr(rows, entries, start, column, on_last(nullptr, values), 32, 0), "values is NULL");
    expect_refused(csr(rows, entries, start, column, values, on_last(4, 32), 0), "index_bits is 4");
    expect_refused(csr(rows, entries, start, column, values, 32, on_last(2, 0)), "base is 2");
    expect_refused(krylith_set_triplets(solver, rows, entries, on_last(nullptr, row), column, values, 32, 0),
                   "row is NULL");
    rod.column[3] = on_last(1000, rod.column[3]);
    expect_refused(set_rod(), "column");
    expect_rod_solves();
}

TEST_F(CInterface, RefusesOneRanksOtherBadArgumentsOnAll) {
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    const std::int64_t entries = rod.entries();
    const double *values = rod.values.data(), *b = rod.b.data();
    x.resize(rows);
    expect_refused(krylith_update_values(solver, on_last(-1, entries), values, 0), "values has -1 entries");
    expect_refused(krylith_update_values(solver, entries, on_last(nullptr, values), 0), "values is NULL");
    expect_refused(krylith_update_values(solver, entries, values, on_last(4, 0)), "reuse is 4");
    expect_refused(krylith_solve(solver, on_last(19, rows), 1, b, x.data()), "b and x have 19 rows");
    expect_refused(krylith_solve(solver, rows, on_last(-1, 1), b, x.data()), "count is -1");
    expect_refused(krylith_solve(solver, rows, 1, on_last(nullptr, b), x.data()), "b is NULL");
    expect_refused(krylith_solve(solver, rows, 1, b, on_last(nullptr, x.data())), "x is NULL");
    expect_refused(krylith_set_operator(solver, on_last(3, rows), multiply, &calls), "rows is 3");
    expect_refused(krylith_set_tolerance(solver, on_last(NAN, 0.1), 0), "rtol is");
    expect_refused(krylith_set_tolerance(solver, 0.1, on_last(INFINITY, 0.0)), "atol is");
    expect_refused(krylith_set_options(solver, on_last<const char*>(nullptr, "--max-iters 0")),
                   "options is NULL");
    expect_refused(krylith_set_options(solver, on_last<const char*>("--restart 0", "--max-iters 0")),
                   "restart");
    expect_refused(on_last(true, false) ? krylith_refuse(solver, "no mesh") : solve(rod.b), "no mesh");
    const int last = world().size() - 1;
    EXPECT_EQ(krylith_last_error(), (last > 0 ? "rank " + std::to_string(last) + ": " : "") + "no mesh");
    expect_rod_solves();
}

TEST_F(CInterface, SolvesNoRightHandSideIfALaterOneIsRefused) {
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    std::vector<double> b(std::size_t{2} * rows, 1);
    b.back() = on_last(NAN, 1.0);
    expect_refused(solve(b), "nan");
    EXPECT_THAT(x, Each(0));
}

TEST_F(CInterface, RefusesRanksThatDisagree) {
    if (world().size() == 1) GTEST_SKIP() << "takes several ranks";
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    expect_refused(krylith_set_operator(solver, rows, on_last(nullptr, multiply), &calls), "multiply");
    expect_refused(krylith_set_preconditioner(solver, on_last(nullptr, divide), &calls), "precondition");
    expect_refused(krylith_set_tolerance(solver, on_last(0.5, 0.1), 0), "rtol");
    expect_refused(solve(std::vector<double>(on_last(2 * rows, rows), 1)), "count");
    expect_rod_solves();
}

TEST_F(CInterface, RefusesCallsOutOfOrder) {
    expect_refused(solve(rod.b), "set the matrix");
    expect_refused(krylith_update_values(solver, rod.entries(), rod.values.data(), 0), "set the matrix");
    expect_refused(krylith_set_communicator(solver, MPI_Comm_c2f(MPI_COMM_NULL)), "comm is");
    ASSERT_EQ(set_rod(), KRYLITH_OK);
    expect_refused(krylith_set_communicator(solver, MPI_Comm_c2f(MPI_COMM_SELF)), "before the matrix");
    expect_refused(krylith_use_gpu_arrays(solver, nullptr), "before the matrix");
    expect_rod_solves();
}

TEST(CHandle, MayBeNull) {
    expect_refused(krylith_create(nullptr), "solver");
    expect_refused(krylith_set_options(nullptr, ""), "solver");
    expect_refused(krylith_solve(nullptr, 0, 1, nullptr, nullptr), "solver");
    EXPECT_EQ(krylith_iterations(nullptr), 0);
    EXPECT_STREQ(krylith_warnings(nullptr), "");
    krylith_destroy(nullptr);
}

TEST(CLastError, BelongsToItsThread) {
    krylith_refuse(nullptr, "here");
    std::thread([] { krylith_refuse(nullptr, "there"); }).join();
    EXPECT_STREQ(krylith_last_error(), "here");
}

TEST(COneCall, SolvesInPlaceAndLeavesXAloneIfRefused) {
    const int start[] = {1, 3, 4}, backwards[] = {1, 3, -4}, column[] = {1, 2, 2};
    const double values[] = {2, 1, 4};
    std::vector<double> x{4, 8};
    double* b = x.data();
    expect_refused(krylith_solve_csr(-1, start, column, values, 1, b, b, nullptr), "rows is -1");
    expect_refused(krylith_solve_csr(2, nullptr, column, values, 1, b, b, nullptr), "row_start is NULL");
    expect_refused(krylith_solve_csr(2, backwards, column, values, 1, b, b, nullptr), "row_start is -4");
    expect_refused(krylith_solve_csr(2, start, column, values, 1, nullptr, b, nullptr), "b is NULL");
    expect_refused(krylith_solve_csr(2, start, column, values, 1, b, b, "--speed 11"), "speed");
    EXPECT_EQ(krylith_solve_csr(2, start, column, values, 1, b, b, nullptr), KRYLITH_OK);
    EXPECT_THAT(x, Pointwise(DoubleNear(1e-8), {1.0, 2.0}));
}

TEST(COneCall, PassesWarningsOn) {
    const int start[] = {0, 2, 4}, column[] = {0, 1, 0, 1};
    const double nearly_singular[] = {1, 1, 1, 1 + 1e-14}, sound[] = {2, 1, 1, 2}, b[] = {2, 2 + 1e-14};
    double x[2];
    EXPECT_EQ(krylith_solve_csr(2, start, column, nearly_singular, 0, b, x, "--precond lu"), KRYLITH_OK);
    EXPECT_STRNE(krylith_last_warnings(), "");
    std::thread([] { EXPECT_STREQ(krylith_last_warnings(), ""); }).join();
    EXPECT_EQ(krylith_solve_csr(2, start, column, sound, 0, b, x, nullptr), KRYLITH_OK);
    EXPECT_STREQ(krylith_last_warnings(), "");
}

TEST_F(CInterface, TakesArraysOnAGpu) {
    std::optional<Device> gpu;
    try {
        gpu = Device::gpu(0);
    } catch (const DeviceError& error) {
        return skip_without_gpu(error.what());
    }
    const Array<int> row_start = to_device(*gpu, rod.row_start), column = to_device(*gpu, rod.column);
    const Array<double> values = to_device(*gpu, rod.values), b = to_device(*gpu, rod.b);
    Array<double> solution = zeros<double>(*gpu, rows);
    ASSERT_EQ(krylith_use_gpu_arrays(solver, gpu->stream()), KRYLITH_OK);
    expect_refused(set_rod(), "GPU");
    ASSERT_EQ(
        krylith_set_csr(solver, rows, rod.entries(), row_start.data(), column.data(), values.data(), 32, 0),
        KRYLITH_OK);
    EXPECT_EQ(krylith_solve(solver, rows, 1, b.data(), solution.data()), KRYLITH_OK);
    EXPECT_THAT(to_host(*gpu, solution), Pointwise(DoubleNear(1e-6), rod.x));
}

}  // namespace
}  // namespace krylith::test
