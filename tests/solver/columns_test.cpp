#include "kernels/multivector.hpp"
#include "solver/callbacks.hpp"
#include "solver/stages.hpp"
#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

// Several right-hand sides at once, and solves with the transpose.
namespace krylith::test {
namespace {

using Columns = OnEachDevice;
using Transposes = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Columns, each_device(), device_name);
INSTANTIATE_TEST_SUITE_P(, Transposes, each_device(), device_name);

Sparse convection(int side, double strength = 3) {
    return laplacian(side, 2, Walls::held, [&](int i, int j) { return j < i ? strength : 1; });
}

// Of differing difficulty, so that they end at different steps: rough, smooth, one point, and zero.
std::vector<std::vector<double>> right_hand_sides(int rows, int count) {
    std::vector<std::vector<double>> all(count, std::vector<double>(rows));
    for (int k = 0; k < count; ++k)
        for (int i = 0; i < rows; ++i)
            all[k][i] = k % 4 == 0 ? random_number(k, i) : k % 4 == 1 ? 1e6 : k % 4 == 2 && i == k ? 1e-6 : 0;
    return all;
}

std::vector<Solved> solve_together(LinearSolver& solver, const Device& device, const Partition& rows,
                                   const std::vector<std::vector<double>>& b, const SolveTerms& terms = {},
                                   const Monitor& monitor = {}) {
    std::vector<Array<double>> bs, xs;
    std::vector<Column> columns;
    columns.reserve(b.size());
    for (const std::vector<double>& one : b)
        columns.push_back({bs.emplace_back(to_device(device, share_of(one, rows).values)),
                           xs.emplace_back(zeros<double>(device, rows.count())), monitor});
    std::vector<Solved> solved;
    for (Result& result : solver.solve_together(columns, terms))
        solved.push_back({std::move(result), whole(to_host(device, xs[solved.size()]))});
    return solved;
}

TEST_P(Columns, TogetherEachHasTheBitsThatItHasAlone) {
    const Sparse symmetric = laplacian(20), unsymmetric = convection(20);
    for (const std::string options :
         {"precond none restart 12", "precond jacobi", "precond block-jacobi block-size 4",
          "precond ilu0 restart 5", "precond ilut partition graph", "precond amg", "precond amg transpose",
          "precond chebyshev", "precond ilu0 method cg", "precond none method cg",
          "precond ilu0 method bicgstab", "precond none method bicgstab transpose"}) {
        const RowBlock A = rows_of(options.ends_with("cg") ? symmetric : unsymmetric);
        LinearSolver solver(world(), device(), A, {}, options);
        for (const int count : {3, most_vectors}) {
            const auto b = right_hand_sides(400, count);
            const std::vector<Solved> together = solve_together(solver, device(), A.partition, b);
            for (int k = 0; k < count; ++k) {
                SCOPED_TRACE(options + ", column " + std::to_string(k));
                const Solved alone = solve(solver, A.partition, b[k]);
                EXPECT_TRUE(together[k].converged());
                EXPECT_EQ(together[k].history, alone.history);
                EXPECT_EQ(together[k].x, alone.x);
            }
        }
    }
}

TEST_P(Columns, SinglePrecisionCyclesAndExactFactorsServeThemAll) {
    const Sparse matrix = convection(20);
    const RowBlock A = rows_of(matrix);
    const auto b = right_hand_sides(400, 7);
    for (const char* options : {"precond jacobi precision mixed", "precond none precision mixed",
                                "precond lu", "precond lu backward-tol 0", "precond lu estimate-error on"}) {
        LinearSolver solver(world(), device(), A, {}, options);
        const std::vector<Solved> together = solve_together(solver, device(), A.partition, b);
        for (int k = 0; k < 7; ++k) {
            SCOPED_TRACE(options + std::string(", column ") + std::to_string(k));
            const Solved alone = solve(solver, A.partition, b[k]);
            EXPECT_TRUE(together[k].converged());
            EXPECT_THAT(together[k].warnings, testing::IsEmpty());
            EXPECT_EQ(together[k].error_estimate.has_value(), alone.error_estimate.has_value());
            EXPECT_EQ(std::ssize(together[k].history), together[k].iterations + 1);
            if (k == 3)
                EXPECT_EQ(largest_of(together[k].x), 0);
            else
                EXPECT_LE(relative_distance(times(matrix, together[k].x), b[k]), 1e-8);
        }
    }
}

TEST_P(Columns, OnlyThoseThatNeedItGoOnToAStrongerPreconditioner) {
    const RowBlock A = grid(72, 1.3);
    LinearSolver solver(world(), device(), A, {});
    auto b = right_hand_sides(72 * 72, 4);
    std::swap(b[0], b[3]);
    const std::vector<Solved> solved = solve_together(solver, device(), A.partition, b);
    EXPECT_EQ(solved[0].preconditioner, "amg");
    for (int k = 1; k < 4; ++k) {
        EXPECT_TRUE(solved[k].converged());
        EXPECT_THAT(solved[k].choice, testing::StartsWith("amg stalled after"));
        EXPECT_EQ(std::ssize(solved[k].history), solved[k].iterations + 1);
    }
}

TEST_P(Columns, WaitUntilThePreconditionerHasSolvedOne) {
    const Sparse matrix = laplacian(80);
    const RowBlock A = rows_of(matrix);
    const auto b = right_hand_sides(6400, 4);
    LinearSolver solver(world(), device(), A, {});
    for (int step = 0; step < 2; ++step) {
        solve(solver, A.partition, b[3]);  // zero, which shows nothing
        EXPECT_EQ(solver.vectors_at_once(100), 1);
        solve(solver, A.partition, b[0]);
        EXPECT_EQ(solver.vectors_at_once(100), on_gpu() ? 8 : 4);
        EXPECT_EQ(solver.vectors_at_once(3), 3);
        update(solver, device(), matrix, Reuse::automatic);
    }
    LinearSolver narrow(world(), device(), A, {}, "rhs-at-once 2");
    solve(narrow, A.partition, b[0]);
    EXPECT_EQ(narrow.vectors_at_once(100), 2);
}

TEST_P(Columns, ASingularMatrixIsJudgedForEachOnItsOwn) {
    const Sparse matrix = laplacian(12, 2, Walls::closed);
    const RowBlock A = rows_of(matrix);
    LinearSolver solver(world(), device(), A, {});
    const std::vector<double> consistent = times(matrix, known_solution(144));
    const auto solved = solve_together(solver, device(), A.partition,
                                       {consistent, std::vector<double>(144, 1.0), consistent});
    for (const int k : {0, 2}) {
        EXPECT_TRUE(solved[k].converged());
        EXPECT_THAT(solved[k].warnings, testing::Contains(testing::HasSubstr("singular")));
    }
    EXPECT_FALSE(solved[1].converged());
    EXPECT_THAT(solved[1].explanation, testing::HasSubstr("singular"));
}

TEST_P(Columns, AStopOnOneRankEndsThemAll) {
    const RowBlock A = rows_of(laplacian(30));
    for (const char* options : {"precond none", "precond none method cg"}) {
        LinearSolver solver(world(), device(), A, {}, options);
        const Monitor monitor = [](const Progress& progress) {
            return !world().is_root() || progress.iteration < 5;
        };
        for (const Solved& solved :
             solve_together(solver, device(), A.partition, right_hand_sides(900, 3), {}, monitor)) {
            EXPECT_EQ(solved.status, Status::interrupted);
            EXPECT_LE(solved.iterations, on_gpu() ? 30 : 10);  // where a cycle is one kernel
        }
    }
}

Sparse transpose_of(const Sparse& A) {
    Sparse transpose(A.rows());
    for (int i = 0; i < A.rows(); ++i)
        for (const auto& [j, value] : A[i]) transpose[j][i] = value;
    return transpose;
}

// Rows out of order and in mixed units, as a flowsheet's are.
Sparse jumbled(const Sparse& A) {
    Sparse result(A.rows());
    const std::vector<int> order = shuffled(A.rows(), 2);
    for (int i = 0; i < A.rows(); ++i)
        for (const auto& [j, value] : A[order[i]]) result[i][j] = value * std::pow(10, i % 3);
    return result;
}

void expect_solves(LinearSolver& solver, const Sparse& A, Transpose transpose) {
    const Partition rows = Partition::even(world(), A.rows());
    const std::vector<double> exact = known_solution(A.rows());
    std::vector<double> x(rows.count());
    const std::vector<double> b = times(transpose == Transpose::yes ? transpose_of(A) : A, exact);
    const Result result = solver.solve(share_of(b, rows).values, x, {}, {.transpose = transpose});
    EXPECT_TRUE(result.converged()) << result.explanation;
    EXPECT_THAT(result.warnings, testing::IsEmpty());
    EXPECT_LT(relative_distance(whole(x), exact), 1e-6);
    EXPECT_THAT(result.choice, testing::Not(testing::HasSubstr("stalled")));
    if (result.preconditioner == "lu" && result.reused != Reuse::preconditioner) {
        EXPECT_EQ(result.iterations, 1);
    }
}

TEST_P(Transposes, FollowASequenceWithNoFactorisationOfTheirOwn) {
    for (const std::string options :
         {"precond none", "precond block-jacobi block-size 2 precision mixed", "precond ilu0", "precond ilut",
          "precond amg", "precond lu", "precond chebyshev", "precond ilu0 method bicgstab partition graph"})
        for (const bool needs_matching : {false, true}) {
            if (needs_matching && (options.ends_with("none") || options.ends_with("mixed"))) continue;
            SCOPED_TRACE(options + (needs_matching ? ", jumbled" : ""));
            const auto matrix = [&](double strength) {
                return needs_matching ? jumbled(convection(16, strength)) : convection(16, strength);
            };
            LinearSolver solver(world(), device(), rows_of(matrix(2)), {}, options);
            double strength = 2;
            for (const Reuse reuse :
                 {Reuse::preconditioner, Reuse::analysis, Reuse::nothing, Reuse::analysis}) {
                const Sparse A = matrix(strength += 0.2);
                update(solver, device(), A, reuse);
                expect_solves(solver, A, Transpose::no);
                const StageMonitor only_estimates = [](const char* stage) {
                    EXPECT_STREQ(stage, "estimating the error");
                    return true;
                };
                const StageWatch watch(only_estimates);
                expect_solves(solver, A, Transpose::yes);
            }
        }
}

TEST_P(Transposes, TakeADenseColumn) {
    Sparse A = shifted(laplacian(5000, 1), 1);
    for (int i = 2; i < A.rows(); ++i) A[i][0] = 1e-4;
    for (const char* options : {"precond jacobi", "precond ilu0", "precond lu"}) {
        LinearSolver solver(world(), device(), rows_of(A), {}, options);
        expect_solves(solver, A, Transpose::yes);
    }
}

// Two like columns leave A's own consistent systems consistent, and are two like rows of the transpose.
TEST_P(Transposes, AreJudgedAsTheTransposedSystem) {
    Sparse A = convection(8);
    for (auto& row : A) {
        row.erase(1);
        if (row.contains(0)) row[1] = row[0];
    }
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {}, "transpose");
    const Solved solved = solve(solver, rows.partition, times(A, known_solution(64)));
    EXPECT_FALSE(solved.converged());
    EXPECT_THAT(solved.explanation, testing::HasSubstr("singular"));
}

TEST_P(Transposes, SayWhoseRowIsEmpty) {
    Sparse A = convection(4);
    A[3].clear();
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {}, "transpose");
    EXPECT_THAT(
        solve(solver, rows.partition, known_solution(16)).explanation,
        testing::AllOf(testing::StartsWith("in the matrix as given"), testing::HasSubstr("equation 4")));
}

TEST_P(Transposes, AreRefusedForTheCallersFunctions) {
    const RowBlock A = rows_of(convection(5));
    LinearSolver solver(world(), device(), A, {}, "transpose");
    const Apply identity = [](std::span<const double> x, std::span<double> y) {
        device().copy(y.data(), x.data(), x.size_bytes());
    };
    for (const Callbacks& callbacks : {Callbacks{identity, {}}, Callbacks{{}, identity}}) {
        solver.set_callbacks(callbacks);
        EXPECT_THAT(error_of([&] { solve(solver, A.partition, known_solution(25)); }).what(),
                    testing::HasSubstr("transpose needs the entries"));
    }
}

}  // namespace
}  // namespace krylith::test
