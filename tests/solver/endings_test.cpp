#include <regex>

#include "solver/attempt.hpp"
#include "solver/option_table.hpp"
#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

// Each way that a solve can end, and whether it is explained truly.
namespace krylith::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using Endings = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Endings, each_device(), device_name);

// The first rows are held at 1 by a penalty, and so make up all of b's norm.
std::pair<Sparse, std::vector<double>> penalised(int side) {
    Sparse A = shifted(laplacian(side), -0.5);
    std::vector<double> b(A.rows(), 1e-3);
    for (int i = 0; i < side; ++i) {
        A[i][i] += 1e30;
        b[i] = 1e30;
    }
    return {A, b};
}

TEST_P(Endings, AutoGoesOnWhileASmallResidualHidesAWrongAnswer) {
    const auto [A, b] = penalised(80);
    const Solved solved = solve(device(), A, b);
    EXPECT_TRUE(solved.converged());
    EXPECT_LE(solved.backward_error, 1e-10);
    const Solved exact = solve(device(), A, b, {.precond = Precond::lu});
    EXPECT_LT(relative_distance(solved.x, exact.x), 1e-5);
    EXPECT_THAT(exact.warnings, IsEmpty());
}

TEST_P(Endings, ALargeBackwardErrorIsNotConvergedUnlessTheCallerAllowsIt) {
    const auto [A, b] = penalised(30);
    const Options weak{.precond = Precond::jacobi, .max_iters = 20};
    const Solved solved = solve(device(), A, b, weak);
    EXPECT_LE(solved.relative_residual, 1e-8);
    EXPECT_GT(solved.backward_error, 1e-4);
    EXPECT_FALSE(solved.converged());
    EXPECT_THAT(solved.explanation,
                HasSubstr("the residual is met, but some equations are far from holding"));

    Options off = weak, absolute = weak, lax = weak;
    off.backward_tol = 0;
    absolute.atol = 1e22;
    lax.backward_tol = 1;
    for (const Options& options : {off, absolute, lax})
        EXPECT_TRUE(solve(device(), A, b, options).converged());
}

TEST_P(Endings, ALooseToleranceIsNotOvershot) {
    const Sparse A = laplacian(40);
    const auto b = times(A, known_solution(A.rows()));
    for (const double rtol : {0.1, 1e-3}) {
        const Solved solved = solve(device(), A, b, {.precond = Precond::jacobi, .rtol = rtol});
        EXPECT_TRUE(solved.converged());
        EXPECT_GT(solved.relative_residual, rtol / 4);
        EXPECT_THAT(solved.warnings, IsEmpty());
    }
}

TEST_P(Endings, RoundingIsNamedWithAToleranceThatCanBeMet) {
    const auto weight = [](int i) { return 1e15 * (1 + (i + 1) / 7.0); };
    Sparse A(20);
    std::vector<double> b(20), exact(20, 1);
    A[0][0] = b[0] = 1;
    for (int i = 1; i < 20; ++i) {
        A[i] = {{i - 1, -weight(i - 1)}, {i, weight(i)}};
        exact[i] = weight(0) / weight(i);
    }
    const Solved solved = solve(device(), A, b);
    EXPECT_EQ(solved.status, Status::stagnated);
    EXPECT_LE(solved.iterations, 5);
    EXPECT_LT(relative_distance(solved.x, exact), 1e-15);
    EXPECT_THAT(solved.explanation, AllOf(HasSubstr("as good as double precision allows"),
                                          Not(HasSubstr("singular")), Not(HasSubstr("--precond"))));
}

TEST_P(Endings, TheToleranceThatIsOfferedIsMet) {
    // Layers that conduct well, and are held only through ones that do not.
    const auto conductance = [](int i, int j) { return std::min(i, j) / 900 % 2 == 1 ? 1e5 : 1; };
    Sparse A = laplacian(90, 2, Walls::closed, conductance);
    for (int i = 0; i < 90; ++i) A[i][i] += 1;
    const std::vector<double> b(A.rows(), 1);
    const Solved solved = solve(device(), A, b, {.rtol = 1e-10});
    EXPECT_EQ(solved.status, Status::stagnated);
    EXPECT_LT(solved.iterations, 400);
    std::smatch offer;
    ASSERT_TRUE(std::regex_search(solved.explanation, offer, std::regex("--rtol of (\\S+) can be met")))
        << solved.explanation;
    EXPECT_TRUE(solve(device(), A, b, {.rtol = std::stod(offer[1])}).converged());
}

TEST_P(Endings, ANearlyCompatibleSystemIsCalledSingularAndKeepsXBounded) {
    const Sparse A = laplacian(world().size() <= 2 ? 24 : 12, 3, Walls::closed);
    std::vector<double> b = times(A, known_solution(A.rows()));
    for (double& value : b) value += 1e-7;
    const double least = relative_distance(times(A, known_solution(A.rows())), b);
    const Solved solved = solve(device(), A, b);
    EXPECT_FALSE(solved.converged());
    EXPECT_THAT(solved.explanation, AllOf(HasSubstr("is singular"), Not(HasSubstr("precision"))));
    EXPECT_LT(largest_of(solved.x), 10);
    EXPECT_LT(solved.relative_residual, 3 * least);
}

TEST_P(Endings, SeveralNullVectorsAreAllKeptOutOfX) {
    Sparse A = laplacian(12, 2, Walls::closed);
    for (const auto& row : laplacian(9, 2, Walls::closed)) {
        A.emplace_back();
        for (const auto& [j, value] : row) A.back()[144 + j] = 3 * value;
    }
    const auto in_range = times(A, known_solution(A.rows()));
    std::vector<double> b = in_range;
    for (int i = 0; i < A.rows(); ++i) b[i] += i < 144 ? 1e-6 : -3e-6;
    const Solved solved = solve(device(), A, b);
    EXPECT_THAT(solved.explanation, HasSubstr("b lies outside its range"));
    EXPECT_LT(largest_of(solved.x), 10);
    EXPECT_LT(solved.relative_residual, 1.2 * relative_distance(in_range, b));
}

TEST_P(Endings, AnImbalanceWithinTheToleranceDoesNotMakeAutoClimb) {
    const Sparse A = laplacian(18, 3, Walls::closed);
    std::vector<double> b = times(A, known_solution(A.rows()));
    for (double& value : b) value += 3e-9;
    const Solved solved = solve(device(), A, b);
    EXPECT_TRUE(solved.converged());
    EXPECT_EQ(solved.preconditioner, "amg");
    EXPECT_THAT(solved.warnings, Contains(HasSubstr("singular")));
}

TEST_P(Endings, RoundingInASingularSystemIsNotBlamedOnB) {
    const Sparse A =
        laplacian(30, 2, Walls::closed, [](int i, int j) { return (i < 450) == (j < 450) ? 1 : 0x1p-30; });
    std::vector<double> b(900);
    b.front() = 1;
    b.back() = -1;
    const Solved solved = solve(device(), A, b, {.rtol = 1e-10});
    EXPECT_THAT(solved.explanation, HasSubstr("as good as double precision allows"));
    EXPECT_NEAR((solved.x.front() - solved.x.back()) / (0x1p30 / 30), 1, 1e-3);
}

TEST_P(Endings, AnOperatorsRowsAreWeighedByTheMatrixBesideIt) {
    const auto [A, b] = penalised(30);
    const RowBlock rows = rows_of(A);
    const Apply multiply = [&, &A = A](std::span<const double> x, std::span<double> y) {
        const auto product = times(A, whole(to_host(device(), x)));
        copy(device(), to_device(device(), share_of(product, rows.partition).values), y);
    };
    for (const Precond precond : {Precond::jacobi, Precond::lu}) {
        LinearSolver solver(world(), device(), rows, {.precond = precond});
        solver.set_callbacks({.multiply = multiply});
        const Solved solved = solve(solver, rows.partition, b);
        EXPECT_TRUE(solved.converged());
        EXPECT_EQ(solved.warnings.empty(), precond == Precond::lu);
    }
}

TEST_P(Endings, ASingularButConsistentBandIsSolvedWithAWarning) {
    const int n = 20'000;
    Sparse A(n);
    for (int i = 0; i + 1 < n; ++i) {
        for (int j = std::max(0, i - 2); j <= std::min(n - 1, i + 2); ++j)
            A[i][j] = random_number(1, 5L * i + j - i + 2);
        A[i][i] = 5;
    }
    for (const auto& [j, value] : A[0]) A[n - 1][j] += 0.3 * value;
    for (const auto& [j, value] : A[n / 2]) A[n - 1][j] += 0.7 * value;
    const auto b = times(A, known_solution(n));
    for (const Precond precond : {Precond::automatic, Precond::lu}) {
        const Solved solved = solve(device(), A, b, {.precond = precond});
        EXPECT_TRUE(solved.converged()) << solved.explanation;
        EXPECT_LE(relative_distance(times(A, solved.x), b), 1e-8);
        EXPECT_THAT(solved.warnings, Contains(HasSubstr("singular")));
    }
}

TEST_P(Endings, GrowthInTheFactorsIsAvoided) {
    const int n = 120;
    for (const bool transposed : {false, true}) {
        Sparse A(n);
        for (int i = 0; i < n; ++i)
            for (int j = 0; j < n; ++j)
                if (j <= i || j == n - 1) (transposed ? A[j][i] : A[i][j]) = j == i || j == n - 1 ? 1 : -1;
        for (const Precond precond : {Precond::automatic, Precond::lu}) {
            const Solved solved = solve(device(), A, times(A, known_solution(n)), {.precond = precond});
            EXPECT_TRUE(solved.converged()) << solved.choice;
            EXPECT_LT(relative_distance(solved.x, known_solution(n)), 1e-6);
        }
    }
}

TEST_P(Endings, FactorsStayWithinTheirMemory) {
    const int n = 8000;
    Sparse A = laplacian(n - 1, 1, Walls::closed);
    A.emplace_back();
    for (int i = 0; i + 1 < n; ++i) A[i][n - 1] = A[n - 1][i] = 1;
    const Solved solved =
        solve(device(), A, times(A, known_solution(n)), {.max_iters = 300, .lu_memory = 0.02});
    EXPECT_LT(solved.fill * 5 * n * 12, 0.02e9) << solved.choice;
    EXPECT_TRUE(solved.converged()) << solved.choice;
}

TEST_P(Endings, AFaultyPreconditionerIsNamedAsTheCause) {
    const RowBlock A = rows_of(laplacian(10));
    const auto explanation_with = [&](const std::function<double(double, GlobalIndex)>& entry) {
        LinearSolver solver(world(), device(), A, {});
        solver.set_callbacks({.precondition = [&](std::span<const double> x, std::span<double> y) {
            std::vector<double> values = to_host(device(), x);
            for (Index i = 0; i < A.rows(); ++i) values[i] = entry(values[i], A.partition.first() + i);
            copy(device(), to_device(device(), values), y);
        }});
        const Solved solved = solve(solver, A.partition, known_solution(100));
        EXPECT_FALSE(solved.converged());
        return solved.explanation;
    };
    EXPECT_EQ(explanation_with([](double, GlobalIndex) { return 0; }),
              "the preconditioner returns only zeros");
    EXPECT_THAT(explanation_with([](double x, GlobalIndex i) { return i == 97 ? 0 : x; }),
                HasSubstr("the preconditioner always returns zero in row 98"));
    EXPECT_THAT(explanation_with([](double x, GlobalIndex i) { return i == 97 ? NAN : x; }),
                HasSubstr("the preconditioner returns NaN or infinity in row 98"));
    EXPECT_THAT(explanation_with([](double, GlobalIndex) { return 1; }), HasSubstr("not linear"));
}

TEST_P(Endings, APreconditionerSeesTheCallersRowsOrderAndUnits) {
    const RowBlock even = grid(110, 0, shuffled(12'100, 1));
    LinearSolver solver(world(), device(), even, {.max_iters = 1});
    const std::vector<double> b = known_solution(12'100);
    std::vector<double> seen;
    solver.set_callbacks({.precondition = [&](std::span<const double> x, std::span<double> y) {
        if (seen.empty()) seen = to_host(device(), x);
        copy(device(), x, y);
    }});
    solve(solver, even.partition, b);
    std::vector<double> all = whole(seen);
    ASSERT_EQ(world().sum(std::ssize(seen) == even.rows() ? 0.0 : 1.0), 0);
    const double factor = b[0] / all[0];
    for (double& value : all) value *= factor;
    EXPECT_LT(relative_distance(all, b), 1e-14);
}

}  // namespace
}  // namespace krylith::test
