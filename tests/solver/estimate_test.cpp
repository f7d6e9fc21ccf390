#include <limits>
#include <numbers>

#include "solver/stages.hpp"
#include "tests/solver/sparse.hpp"

// The error estimate: that it is there when it is needed, is of the present matrix, and is seldom paid for.
namespace krylith::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

using Estimate = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Estimate, each_device(), device_name);

TEST_P(Estimate, WarnsAboveAMillionEntries) {
    if (world().size() > 2) GTEST_SKIP() << "takes one rank or two";
    const int n = 400'000;
    RowBlock A{Partition::even(world(), n), n};
    // Pairs of nearly equal rows.
    for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i) {
        const GlobalIndex pair = i - i % 2;
        A.column.insert(A.column.end(), {pair, pair + 1, pair + 1});
        A.value.insert(A.value.end(), {1, 1, i % 2 == 0 ? 0 : 1e-13});
        if (i > 1) A.column.push_back(pair - 2), A.value.push_back(1e-20);
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    LinearSolver solver(world(), device(), A, {});
    const Solved solved = solve(solver, A.partition, std::vector<double>(n, 2));
    EXPECT_TRUE(solved.converged());
    EXPECT_THAT(solved.warnings, Contains(HasSubstr("few digits may be right")));
}

TEST_P(Estimate, IsOfThePresentMatrix) {
    const Sparse first = laplacian(20);
    Sparse zero_row = first, twin_rows = first, closed = laplacian(20, 2, Walls::closed);
    for (auto& [j, value] : zero_row[200]) value = 0;
    for (const int i : {210, 211})
        for (auto& [j, value] : twin_rows[i]) value = j == 210 || j == 211 ? 1 : 0;
    // Every row keeps its shape, to a part in a hundred.
    const double lowest = 4 - 4 * std::cos(std::numbers::pi / 21);
    for (const Sparse& later : {zero_row, twin_rows, closed, shifted(first, -lowest)})
        for (const Reuse reuse : {Reuse::automatic, Reuse::preconditioner, Reuse::analysis, Reuse::nothing}) {
            const RowBlock rows = rows_of(first);
            LinearSolver solver(world(), device(), rows, {});
            EXPECT_THAT(solve(solver, rows.partition, times(first, known_solution(400))).warnings, IsEmpty());
            update(solver, device(), later, reuse);
            const Solved solved = solve(solver, rows.partition, times(later, known_solution(400)));
            EXPECT_TRUE(solved.converged());
            EXPECT_THAT(solved.warnings, testing::Not(IsEmpty()));
            EXPECT_GT(solved.error_estimate.value_or(1), 1e-3);

            update(solver, device(), first, reuse);
            const Solved again = solve(solver, rows.partition, times(first, known_solution(400)));
            EXPECT_THAT(again.warnings, IsEmpty());
            EXPECT_LT(again.error_estimate.value_or(1), 1e-4);
        }
}

TEST_P(Estimate, SeesARegionBeingCutOff) {
    const auto hanging_by = [](double link) {
        const auto inside = [](int i) { return std::abs(i / 40 - 20) < 4 && std::abs(i % 40 - 20) < 4; };
        return laplacian(40, 2, Walls::held, [&](int i, int j) { return inside(i) == inside(j) ? 1 : link; });
    };
    for (const double link : {1.0, 0.1}) {
        const RowBlock rows = rows_of(hanging_by(link));
        LinearSolver solver(world(), device(), rows, {.precond = Precond::amg});
        EXPECT_THAT(solve(solver, rows.partition, times(hanging_by(link), known_solution(1600))).warnings,
                    IsEmpty());
        update(solver, device(), hanging_by(0), Reuse::automatic);
        EXPECT_THAT(solve(solver, rows.partition, times(hanging_by(0), known_solution(1600))).warnings,
                    testing::Not(IsEmpty()));
    }
}

TEST_P(Estimate, SeesAShiftReachAnInnerEigenvalue) {
    const double second = 4 - 2 * std::cos(std::numbers::pi / 31) - 2 * std::cos(2 * std::numbers::pi / 31);
    const Sparse first = shifted(laplacian(30), -0.8 * second), later = shifted(laplacian(30), -second);
    const RowBlock rows = rows_of(first);
    LinearSolver solver(world(), device(), rows, {});
    EXPECT_THAT(solve(solver, rows.partition, times(first, known_solution(900))).warnings, IsEmpty());
    update(solver, device(), later, Reuse::preconditioner);
    EXPECT_THAT(solve(solver, rows.partition, times(later, known_solution(900))).warnings,
                testing::Not(IsEmpty()));
}

TEST_P(Estimate, SeesNearlyParallelRowsBecomeMoreSo) {
    const auto with_gap = [](double gap) {
        Sparse A = laplacian(12);
        A[70] = {{70, 1}, {71, 1}};
        A[71] = {{70, 1}, {71, 1 + gap}};
        return A;
    };
    const RowBlock rows = rows_of(with_gap(0.2));
    for (const auto& [options, reuse] : {std::pair{Options{}, Reuse::analysis},
                                         {Options{}, Reuse::preconditioner},
                                         {Options{.estimate_error = true}, Reuse::preconditioner}}) {
        LinearSolver solver(world(), device(), rows, options);
        EXPECT_THAT(solve(solver, rows.partition, times(with_gap(0.2), known_solution(144))).warnings,
                    IsEmpty());
        update(solver, device(), with_gap(1e-13), reuse);
        EXPECT_THAT(solve(solver, rows.partition, times(with_gap(1e-13), known_solution(144))).warnings,
                    Contains(HasSubstr("few digits may be right")));
    }
}

TEST_P(Estimate, SeesAnyPairOfLikeRows) {
    for (int i = 0; i < 30; ++i) {
        Sparse A = laplacian(7);
        A[i] = {{i, 1}, {i + 1, 1}};
        A[i + 1] = {{i, 1}, {i + 1, 1 + 1e-13}};
        EXPECT_THAT(solve(device(), A, times(A, known_solution(49))).warnings,
                    Contains(HasSubstr("few digits")))
            << i;
    }
}

// Units make this matrix well-conditioned, and the rounding in the two rows now and then cancels.
TEST_P(Estimate, SeesAnUnknownThatOnlyTheDifferenceOfTwoRowsTells) {
    for (int draw = 0; draw < (world().size() == 1 && !device().is_gpu() ? 2000 : 50); ++draw) {
        const int n = 20 + draw % 41;
        Sparse A = shifted(laplacian(n, 1), 2 + random_number(draw, 0));
        const int i = 1 + draw % (n - 3);
        A[i].erase(i + 1);
        A[i + 2].erase(i + 1);
        A[i + 1] = A[i];
        A[i + 1][i + 1] = 1e-13;
        const Solved solved = solve(device(), A, times(A, known_solution(n)));
        EXPECT_TRUE(solved.converged());
        EXPECT_TRUE(!solved.warnings.empty() || std::abs(solved.x[i + 1] - known_solution(n)[i + 1]) < 1e-3)
            << draw;
    }
}

TEST_P(Estimate, SeldomTakesASolveOnLaterSteps) {
    const RowBlock rows = rows_of(laplacian(30));
    LinearSolver solver(world(), device(), rows, {.precond = Precond::ilu0});
    bool has_solved = false;
    const StageMonitor monitor = [&](const char* stage) {
        has_solved = has_solved || stage == std::string("estimating the error");
        return true;
    };
    int steps_with_a_solve = 0;
    for (int step = 0; step < 20; ++step) {
        const StageWatch watch(monitor);
        has_solved = false;
        const Sparse A = shifted(laplacian(30), 1e-3 * step);
        update(solver, device(), A, Reuse::automatic);
        const Solved solved = solve(solver, rows.partition, times(A, known_solution(900)));
        EXPECT_GE(solved.error_estimate.value_or(0), relative_distance(solved.x, known_solution(900)) / 10);
        EXPECT_THAT(solved.warnings, IsEmpty());
        steps_with_a_solve += has_solved ? 1 : 0;
    }
    EXPECT_GE(steps_with_a_solve, 1);
    EXPECT_LE(steps_with_a_solve, 3);
}

TEST_P(Estimate, ThatRunsOutOfMemoryLeavesTheAnswerWithAWarning) {
    const Sparse A = laplacian(20);
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {.precond = Precond::ilu0});
    const Monitor take_the_memory = [&](const Progress& progress) {
        if (progress.iteration > 0 && world().is_root())
            device().limit_memory(device().bytes_in_use() + 1000);
        return true;
    };
    const Solved solved = solve(solver, rows.partition, times(A, known_solution(400)), {}, take_the_memory);
    device().limit_memory(std::numeric_limits<std::size_t>::max());
    EXPECT_TRUE(solved.converged());
    EXPECT_THAT(solved.warnings, Contains(HasSubstr("the error was not estimated")));
}

}  // namespace
}  // namespace krylith::test
