#include "kernels/portable/hash.hpp"
#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

// `lu` as a solver uses it: which factors it chooses, and what it falls back on.
namespace krylith::test {
namespace {

using Direct = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Direct, each_device(), device_name);

TEST_P(Direct, GivesTheInertiaOfASaddlePointInAnyUnits) {
    Sparse A = laplacian(12);
    for (int i = 0; i + 1 < 144; i += 4) {
        A.push_back({{i, 1}, {i + 1, -0.5}});
        A[i][A.rows() - 1] = 1;
        A[i + 1][A.rows() - 1] = -0.5;
    }
    const auto unit = [](int i) { return std::ldexp(1, 10 * (i % 3)); };
    for (int i = 0; i < A.rows(); ++i)
        for (auto& [j, value] : A[i]) value *= unit(i) * unit(j);
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {.precond = Precond::lu});
    EXPECT_EQ(solver.inertia(), (Inertia{144, 36, 0}));
    const Solved solved = solve(solver, rows.partition, times(A, known_solution(180)));
    EXPECT_TRUE(solved.converged());
    EXPECT_LE(solved.iterations, 2);

    for (auto& row : A)
        for (auto& [j, value] : row) value = -value;
    update(solver, device(), A, Reuse::preconditioner);
    EXPECT_EQ(solver.inertia(), std::nullopt);
    update(solver, device(), A, Reuse::analysis);
    EXPECT_EQ(solver.inertia(), (Inertia{36, 144, 0}));
    A[0][1] *= 2;
    update(solver, device(), A, Reuse::analysis);
    EXPECT_TRUE(solve(solver, rows.partition, times(A, known_solution(180))).converged());
    EXPECT_EQ(solver.inertia(), std::nullopt);
}

TEST_P(Direct, SolvesAFlowWithMuchFillInEitherDirection) {
    const RowBlock A = rows_of(laplacian(20, 3, Walls::held, [](int i, int j) { return j < i ? 4 : 1; }));
    for (const char* options : {"precond lu", "precond lu transpose"}) {
        LinearSolver solver(world(), device(), A, {}, options);
        const Solved solved = solve(solver, A.partition, known_solution(8000));
        EXPECT_TRUE(solved.converged());
        EXPECT_EQ(solved.iterations, 1);
    }
}

Solved solve_exactly(const Device& device, const Sparse& A, double most_gigabytes = 8) {
    Solved solved = solve(device, A, times(A, known_solution(A.rows())),
                          {.precond = Precond::lu, .lu_memory = most_gigabytes});
    EXPECT_TRUE(solved.converged()) << solved.explanation;
    EXPECT_LE(solved.iterations, 3);
    return solved;
}

// Large enough for a GPU to hold the fronts.
TEST_P(Direct, FollowsALargeSystemAndRepeatsToTheBit) {
    for (const int upwind : {1, 4}) {
        Sparse A = laplacian(240, 2, Walls::held, [&](int i, int j) { return j < i ? upwind : 1; });
        const RowBlock rows = rows_of(A);
        const std::vector<double> b = known_solution(A.rows());
        for (const char* options : {"precond lu", "precond lu transpose"}) {
            LinearSolver solver(world(), device(), rows, {}, options);
            const Solved first = solve(solver, rows.partition, b);
            EXPECT_TRUE(first.converged());
            EXPECT_LE(first.iterations, 2);
            update(solver, device(), shifted(A, 1), Reuse::analysis);
            EXPECT_EQ(solve(solver, rows.partition, b).iterations, 1);
            LinearSolver other(world(), device(), rows, {}, options);
            EXPECT_EQ(solve(other, rows.partition, b).x, first.x);
        }
    }
}

TEST_P(Direct, KeepsLargeFactorsOnAGpuAndHalvesThemToFit) {
    if (!on_gpu()) GTEST_SKIP() << "only a GPU holds fronts of its own";
    const RowBlock rows = rows_of(laplacian(72, 3));
    Options options{.precond = Precond::lu};
    for (const bool is_limited : {false, true}) {
        const std::size_t before = device().bytes_in_use();
        LinearSolver solver(world(), device(), rows, options);
        const auto held = static_cast<double>(world().sum<GlobalIndex>(device().bytes_in_use() - before));
        const Solved solved = solve(solver, rows.partition, known_solution(rows.columns));
        EXPECT_TRUE(solved.converged());
        EXPECT_NEAR(held / (solved.fill * 7 * static_cast<double>(rows.columns)), is_limited ? 5.5 : 9.5,
                    1.5);
        EXPECT_EQ(solved.warnings.size(), is_limited ? 1 : 0);
        options.lu_memory = 0.85e-9 * held;
    }
}

TEST_P(Direct, FindsALargeFloatingSystemSingular) {
    const Sparse A = laplacian(240, 2, Walls::closed);
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {.precond = Precond::lu});
    EXPECT_EQ(solver.inertia(), (Inertia{A.rows() - 1, 0, 1}));
    EXPECT_TRUE(solve(solver, rows.partition, times(A, known_solution(A.rows()))).converged());
}

TEST_P(Direct, MakesNoFillForStoredZerosOrABlockTriangularMatrix) {
    Sparse zeros = shifted(laplacian(6000, 1), 1), triangular(6000);
    for (int i = 0; i < 6000; ++i) {
        for (int k = 0; k < 24; ++k) {
            const auto j = static_cast<int>(scramble(24 * i + k) % 6000);
            zeros[i].emplace(j, 0);
            if (j < i) triangular[i][j] = 0.01;
            triangular[i][j * i / 6000] = 0.01;
        }
        triangular[i][i] = 1;
    }
    EXPECT_LT(solve_exactly(device(), zeros, 0.02).fill, 0.5);
    EXPECT_LE(solve_exactly(device(), triangular, 0.02).fill, 1);
}

TEST_P(Direct, TakesAValueWhereItSawAZero) {
    Sparse A = laplacian(10);
    A[0][99] = A[99][0] = 0;
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {.precond = Precond::lu});
    A[0][99] = A[99][0] = 1;
    update(solver, device(), A, Reuse::analysis);
    EXPECT_EQ(solve(solver, rows.partition, known_solution(100)).iterations, 1);
}

TEST_P(Direct, SeesTheConvectionThatAFieldInHugeUnitsHides) {
    Sparse A(400);
    for (int i = 0; i < 200; ++i) {
        A[i] = {{i, 2.1}, {200 + i, 1e15}};
        if (i > 0) A[i][i - 1] = -1.9;
        if (i < 199) A[i][i + 1] = -0.1;
        A[200 + i] = {{i, 1e15}, {200 + i, 1e32}};
    }
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {.precond = Precond::lu});
    EXPECT_EQ(solver.inertia(), std::nullopt);
    EXPECT_LE(solve(solver, rows.partition, std::vector<double>(400, 1.0)).iterations, 3);
}

Sparse arrow(int rows, double diagonal) {
    Sparse A(rows);
    for (int i = 1; i < rows; ++i) A[i] = {{0, 1}, {i, diagonal}}, A[0][i] = 1;
    A[0][0] = 1;
    return A;
}

TEST_P(Direct, StopsACascadeOfDelays) {
    const Solved singular = solve(device(), arrow(4000, 0), std::vector<double>(4000, 1.0),
                                  {.precond = Precond::lu, .lu_memory = 0.02});
    EXPECT_THAT(singular.warnings, testing::Contains(testing::HasSubstr("structurally singular")));

    const RowBlock rows = rows_of(arrow(4000, 1));
    LinearSolver solver(world(), device(), rows, {.precond = Precond::lu});
    update(solver, device(), arrow(4000, 1e-5), Reuse::analysis);
    const Solved solved = solve(solver, rows.partition, known_solution(4000));
    EXPECT_TRUE(solved.converged());
    EXPECT_LT(solved.fill, 3);
}

// Large enough to be factorised without matching, unless it proves singular.
TEST_P(Direct, StillNamesTheEquationsOfALargeSingularMatrix) {
    Sparse A(40'000);
    for (int i = 0; i < A.rows(); ++i)
        for (int j = i / 10 * 10; j < i / 10 * 10 + 10; ++j)
            if (j != i) A[i][j] = (j == (i ^ 1) ? 12 : 0) + random_number(i, j);
    const std::vector<double> b = times(A, known_solution(A.rows()));
    const Solved regular = solve(device(), A, b, {.precond = Precond::lu});
    EXPECT_TRUE(regular.converged());
    EXPECT_LT(relative_distance(regular.x, known_solution(A.rows())), 1e-10);
    A[2] = A[3] = {{5, 1}};
    EXPECT_THAT(solve(device(), A, b, {.precond = Precond::lu, .max_iters = 5}).explanation,
                testing::HasSubstr("structurally singular"));
}

// Pivoting among rows doubles the last column at each step, in one of the two.
TEST_P(Direct, SolvesWilkinsonsGrowthMatrixAtASizeThatHasFronts) {
    constexpr int n = 500;
    for (const bool is_transposed : {false, true}) {
        Sparse A(n);
        for (int i = 0; i < n; ++i)
            for (int j = 0; j < n; ++j)
                if (j <= i || j == n - 1) (is_transposed ? A[j][i] : A[i][j]) = j == i || j == n - 1 ? 1 : -1;
        const Solved solved = solve(device(), A, times(A, known_solution(n)), {.precond = Precond::lu});
        EXPECT_TRUE(solved.converged()) << solved.explanation;
        EXPECT_LT(relative_distance(solved.x, known_solution(n)), 1e-8);
    }
}

}  // namespace
}  // namespace krylith::test
