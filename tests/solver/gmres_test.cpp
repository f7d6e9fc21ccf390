#include "solver/krylov/gmres.hpp"

#include <numeric>

#include <rapidcheck.h>

#include "solver/ending.hpp"
#include "solver/krylov/restarts.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/structure.hpp"
#include "tests/solver/solving.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

using Solving = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Solving, each_device(), device_name);

// Cells of `size` unknowns, dense within a cell and coupled like to like between neighbours.
Dense coupled_cells(int cells, int size) {
    const int n = cells * size;
    Dense A(n, std::vector<double>(n));
    for (int i = 0; i < n; ++i) {
        for (int j = i / size * size; j < (i / size + 1) * size; ++j) A[i][j] = 100 * random_number(i, j);
        if (i >= size) A[i][i - size] = -0.1;
        if (i + size < n) A[i][i + size] = -0.2;
    }
    return A;
}

TEST_P(Solving, RandomSystemsReachTheKnownSolution) {
    EXPECT_TRUE(rc::check([] {
        const int n = *rc::gen::inRange(1, 60);
        const Dense A = random_system(n, *rc::gen::arbitrary<std::uint32_t>());
        const Options options{
            .precond = *rc::gen::element(Precond::none, Precond::jacobi, Precond::automatic),
            .restart = *rc::gen::inRange(8, 40),
            .flexible = *rc::gen::arbitrary<bool>()};
        const auto b = times(A, known_solution(n));
        const Solved solved = solve(device(), A, b, options);
        RC_ASSERT(solved.converged());
        RC_ASSERT(relative_distance(times(A, solved.x), b) <= 1e-8);
        RC_ASSERT(relative_distance(solved.x, known_solution(n)) <= 1e-8);
        RC_ASSERT(std::ssize(solved.history) == solved.iterations + 1);
    }));
}

// The least residual over the Krylov space, by modified Gram-Schmidt in long double.
std::vector<double> textbook_history(const Dense& A, const std::vector<double>& b, int steps) {
    using Vector = std::vector<long double>;
    const auto dot = [](const Vector& u, const Vector& v) {
        return std::inner_product(u.begin(), u.end(), v.begin(), 0.0L);
    };
    const auto orthonormalise = [&](Vector u, std::vector<Vector>& basis) {
        for (int pass = 0; pass < 2; ++pass)
            for (const Vector& q : basis) {
                const long double along = dot(u, q);
                for (std::size_t i = 0; i < u.size(); ++i) u[i] -= along * q[i];
            }
        const long double length = std::sqrt(dot(u, u));
        for (long double& value : u) value /= length;
        basis.push_back(u);
        return length;
    };
    const Vector rhs(b.begin(), b.end());
    std::vector<Vector> krylov, image;
    const long double b_norm = orthonormalise(rhs, krylov);
    std::vector<double> history{1};
    for (int step = 0; step < steps; ++step) {
        Vector product;
        for (const auto& row : A) product.push_back(dot({row.begin(), row.end()}, krylov.back()));
        orthonormalise(product, krylov);
        orthonormalise(product, image);
        history.push_back(static_cast<double>(orthonormalise(rhs, image) / b_norm));
        image.pop_back();
    }
    return history;
}

TEST_P(Solving, FollowsTextbookGmresOnAnIllConditionedSystem) {
    Dense A = transport(80);
    for (int i = 0; i < 80; ++i)
        for (double& value : A[i]) value *= std::pow(10.0, -i / 10.0);
    const auto b = times(A, known_solution(80));
    const Solved solved =
        solve(device(), A, b, {.precond = Precond::none, .rtol = 0, .max_iters = 70, .restart = 70});
    const auto expected = textbook_history(A, b, 70);
    ASSERT_EQ(solved.history.size(), expected.size());
    EXPECT_LT(expected.back(), 1e-7);
    for (std::size_t k = 0; k < expected.size(); ++k)
        EXPECT_NEAR(solved.history[k] / expected[k], 1, 1e-4) << k;
    EXPECT_EQ(solved.status, Status::max_iterations);
}

TEST_P(Solving, AnExactPreconditionerTakesOneIteration) {
    const Solved solved =
        solve(device(), {{2, 0, 0}, {0, -5, 0}, {0, 0, 1e-9}}, {1, 2, 3}, {.precond = Precond::jacobi});
    EXPECT_TRUE(solved.converged());
    EXPECT_EQ(solved.iterations, 1);
    EXPECT_DOUBLE_EQ(solved.fill, 1);
}

TEST_P(Solving, RestartOneWorks) {
    const Dense A = transport(20, 4);
    const Solved solved =
        solve(device(), A, times(A, known_solution(20)), {.precond = Precond::none, .restart = 1});
    EXPECT_LT(relative_distance(solved.x, known_solution(20)), 1e-8);
}

TEST_P(Solving, VeryLargeAndVerySmallSystemsSolveAlike) {
    const auto solve_scaled = [](double matrix_scale, double x_scale, Precond precond) {
        Dense A = transport(30);
        for (auto& row : A)
            for (double& value : row) value *= matrix_scale;
        auto x = known_solution(30);
        for (double& value : x) value *= x_scale;
        const Solved solved = solve(device(), A, times(A, x), {.precond = precond});
        EXPECT_TRUE(solved.converged());
        EXPECT_LT(relative_distance(solved.x, x), 1e-7);
    };
    for (const Precond precond : {Precond::none, Precond::jacobi})
        for (const double scale : {1e-250, 1e250}) {
            solve_scaled(scale, 1, precond);
            solve_scaled(1, scale, precond);
        }
}

TEST_P(Solving, BlocksAreDetectedAndHelp) {
    const Dense A = coupled_cells(14, 5);
    const auto b = times(A, known_solution(70));
    System system{rows_of(A)};
    EXPECT_EQ(split_between_blocks(world(), system, {}), 5);
    EXPECT_EQ(system.A.partition.first() % 5, 0);
    LinearSolver solver(world(), device(), system.A, {.precond = Precond::block_jacobi});
    const Solved solved = solve(solver, system.A.partition, b);
    EXPECT_EQ(solver.block_size(), 5);
    EXPECT_TRUE(solved.converged());
    EXPECT_LE(solved.iterations, 12);
    EXPECT_LT(relative_distance(solved.x, known_solution(70)), 1e-7);
}

TEST_P(Solving, BlocksCutByRanksStillWork) {
    const Dense A = coupled_cells(7, 5);
    const Solved solved =
        solve(device(), A, times(A, known_solution(35)), {.precond = Precond::block_jacobi});
    EXPECT_LT(relative_distance(solved.x, known_solution(35)), 1e-7);
}

TEST(Blocks, AreNotSeenInScalarSystems) {
    EXPECT_EQ(detect_block_size(world(), rows_of(transport(64))), 1);
    EXPECT_EQ(detect_block_size(world(), rows_of(random_system(60, 1))), 1);
    EXPECT_EQ(detect_block_size(world(), rows_of(coupled_cells(16, 8))), 8);
    System system{rows_of(transport(10))};
    EXPECT_THAT(error_of([&] { split_between_blocks(world(), system, 3); }).what(),
                HasSubstr("--block-size"));
}

TEST_P(Solving, TheBackwardErrorMakesSmallRowsCount) {
    Dense A = transport(60);
    for (int i = 30; i < 60; ++i)
        for (double& value : A[i]) value *= 1e-5;
    const auto b = times(A, known_solution(60));
    const Solved loose =
        solve(device(), A, b, {.precond = Precond::jacobi, .backward_tol = 0, .restart = 20});
    const Solved strict = solve(device(), A, b, {.precond = Precond::jacobi, .restart = 20});
    EXPECT_GT(loose.backward_error, 1e-8);
    EXPECT_LE(strict.backward_error, 1e-10);
    EXPECT_THAT(strict.warnings, IsEmpty());
    EXPECT_LT(relative_distance(strict.x, known_solution(60)), 1e-8);
}

TEST_P(Solving, AtolStopsEarly) {
    const Dense A = transport(60);
    const std::vector<double> b(60, 1);
    const Solved solved = solve(device(), A, b, {.precond = Precond::none, .atol = 0.5});
    EXPECT_TRUE(solved.converged());
    EXPECT_THAT(solved.relative_residual * std::sqrt(60), testing::AllOf(testing::Gt(0.1), testing::Le(0.5)));
}

TEST_P(Solving, OneRanksMonitorStopsAll) {
    const RowBlock A = rows_of(transport(100));
    LinearSolver solver(world(), device(), A, {.precond = Precond::none, .restart = 20});
    const Solved solved =
        solve(solver, A.partition, std::vector<double>(100, 1), {}, [](const Progress& progress) {
            return progress.iteration < 7 || world().rank() != world().size() - 1;
        });
    EXPECT_EQ(solved.status, Status::interrupted);
    const bool in_one_kernel = on_gpu() && world().size() == 1,
               queues_ahead = transport_of(world(), device()) == Transport::nccl;
    EXPECT_EQ(solved.iterations, in_one_kernel ? 20 : queues_ahead ? 8 + most_steps_ahead : 8);
    EXPECT_LT(solved.relative_residual, 1);
}

TEST_P(Solving, AProductDoesNotDependOnTheRanks) {
    const Dense A = random_system(50, 3);
    const auto x = known_solution(50);
    std::vector<double> expected(50);
    for (int i = 0; i < 50; ++i)
        for (int j = 0; j < 50; ++j) {
            const volatile double term = A[i][j] * x[j];  // rounded on its own
            expected[i] += term;
        }
    auto matrix = take_in(world(), device(), upload(device(), rows_of(A))).matrix;
    Array<double> y(device(), matrix.rows().count());
    matrix.multiply(to_device(device(), share_of(x, matrix.rows()).values), y);
    EXPECT_EQ(whole(to_host(device(), y)), expected);
}

TEST_P(Solving, WideColumnNumbersGiveTheSameMatrix) {
    const Dense A = transport(20);
    const RowBlock rows = rows_of(A);
    DeviceRows wide{rows.partition, Csr<double, GlobalIndex>{to_device(device(), rows.row_start),
                                                             to_device(device(), rows.column),
                                                             to_device(device(), rows.value)}};
    LinearSolver solver(world(), device(), std::move(wide), {});
    const auto b = times(A, known_solution(20));
    EXPECT_EQ(solve(solver, rows.partition, b).x, solve(device(), A, b).x);
}

TEST_P(Solving, MemoryIsTheMatrixAndRestartPlusSixVectors) {
    constexpr Index n = 40000;
    RowBlock A{Partition::even(world(), GlobalIndex{n} * world().size()), GlobalIndex{n} * world().size()};
    for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i) {
        for (GlobalIndex j = std::max<GlobalIndex>(i - 1, 0); j < std::min(i + 2, A.columns); ++j) {
            A.column.push_back(j);
            A.value.push_back(i == j ? 2 : -1);
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    const Array<double> b = to_device(device(), std::vector<double>(n, 1));
    Array<double> x = zeros<double>(device(), n);
    device().reset_peak();
    LinearSolver solver(world(), device(), A, {.precond = Precond::jacobi, .max_iters = 12, .restart = 10});
    solver.solve_on_device(b, x);
    EXPECT_LE(device().peak_bytes(), 1.1 * (12.0 * A.entries() + 4.0 * n + (10 + 6) * 8.0 * n));
}

// Shrinks by 1e-12, and by another amount at each call.
class Shrinking : public Preconditioner<double> {
public:
    Shrinking(Device device, bool varying) : device_(std::move(device)), varying_(varying) {}
    void apply(MultiVector<const double> x, MultiVector<double> y, Transpose) override {
        std::vector<double> values = to_host(device_, x[0]);
        for (double& value : values) value *= 1e-12 * (varying_ ? 1 + calls_ % 3 : 1);
        ++calls_;
        copy(device_, values, y[0]);
    }
    bool refresh(const Problem<double>&) override { return true; }
    GlobalIndex entries() const override { return 0; }

private:
    Device device_;
    bool varying_;
    int calls_ = 0;
};

Solved solve_shrinking(const Device& device, const Dense& A, const std::vector<double>& b, bool varying,
                       bool flexible) {
    auto matrix = take_in(world(), device, upload(device, rows_of(A))).matrix;
    Shrinking M(device, varying);
    Gmres<double> gmres({matrix, &M}, 30, flexible);
    Array<double> x = zeros<double>(device, matrix.rows().count()), spare(device, x.size());
    const double b_norm = std::sqrt(std::inner_product(b.begin(), b.end(), b.begin(), 0.0));
    Stopping stopping({.backward_tol = 0, .max_iters = 60}, b_norm);
    Solved solved;
    const Monitor none;
    Recorder recorder(none, b_norm, solved.history);
    run_cycles({{matrix, to_device(device, share_of(b, matrix.rows()).values)}, x, spare, stopping, recorder},
               {WorkingSystem(matrix), gmres});
    conclude({.halt = stopping.halt()}, solved);
    solved.x = whole(to_host(device, x));
    return solved;
}

TEST_P(Solving, AShrinkingPreconditionerDoesNotFoolTheStoppingTest) {
    const Dense A = transport(50, 3);
    const auto b = times(A, known_solution(50));
    const int plain = solve(device(), A, b, {.precond = Precond::none, .backward_tol = 0}).iterations;
    for (const bool flexible : {false, true}) {
        const Solved solved = solve_shrinking(device(), A, b, flexible, flexible);
        EXPECT_EQ(solved.iterations, plain);
        EXPECT_LE(relative_distance(times(A, solved.x), b), 1e-8);
    }
}

TEST_P(Solving, AnEstimateThatLiesIsNotBelieved) {
    // A preconditioner that varies, under plain GMRES, makes the estimate fall and the residual not.
    const Dense A = transport(50, 3);
    const auto b = times(A, known_solution(50));
    const Solved solved = solve_shrinking(device(), A, b, true, false);
    EXPECT_LT(*std::ranges::min_element(solved.history), 1e-7);
    EXPECT_FALSE(solved.converged());
    EXPECT_NEAR(solved.relative_residual, relative_distance(times(A, solved.x), b), 1e-12);
}

}  // namespace
}  // namespace krylith::test
