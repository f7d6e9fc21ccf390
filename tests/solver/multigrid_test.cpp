
#include <numeric>

#include <Eigen/Core>

#include "solver/core/registry.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/amg/prolongation.hpp"
#include "tests/solver/grids.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;

using Multigrid = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Multigrid, each_device(), device_name);

template <class T>
Eigen::MatrixXd in_eigen(const DistributedMatrix<T>& A) {
    std::vector<GlobalIndex> all(A.rows().total());
    std::iota(all.begin(), all.end(), 0);
    const RowBlock rows = fetch_rows(A, all);
    Eigen::MatrixXd matrix = Eigen::MatrixXd::Zero(A.rows().total(), A.columns().total());
    for (Index i = 0; i < rows.rows(); ++i) {
        EXPECT_TRUE(std::is_sorted(rows.column.begin() + rows.row_start[i],
                                   rows.column.begin() + rows.row_start[i + 1]));
        for (Index p = rows.row_start[i]; p < rows.row_start[i + 1]; ++p)
            matrix(i, rows.column[p]) = rows.value[p];
    }
    return matrix;
}

TEST_P(Multigrid, TheGalerkinProductIsEigens) {
    for (const RowBlock& rows :
         {grid(14, 0.1, shuffled(196, 1)), rows_of(random_system(90, 2)), rows_of(transport(3))}) {
        const auto A = take_in(world(), device(), upload(device(), rows)).matrix;
        const auto P = prolongation(A, 1, {0.25});
        Array<Index> ap, rap;
        const Eigen::MatrixXd ours = in_eigen(product(transposed(P), product(A, P, ap, Order::any), rap)),
                              p = in_eigen(P);
        const Eigen::MatrixXd expected =
            p.transpose().lazyProduct(Eigen::MatrixXd(in_eigen(A).lazyProduct(p)));
        ASSERT_GT(ours.rows(), 0);
        EXPECT_LT(ours.rows(), 0.7 * rows.columns);
        EXPECT_LE((ours - expected).norm(), 1e-14 * expected.norm());
    }
}

TEST_P(Multigrid, ProductsCopeWithRowsOfAnyLength) {
    // A row of 1500 entries among rows of 1 or 2 outgrows each table but the last.
    constexpr int n = 1500;
    Dense hub(n, std::vector<double>(n));
    for (int i = 0; i < n; ++i) hub[i][i] = hub[7][i] = hub[i / 40][i] = 1 + i % 5;
    const auto A = take_in(world(), device(), upload(device(), rows_of(hub))).matrix;
    Array<Index> offsets;
    auto square = product(A, A, offsets);
    Array<double> y(device(), A.rows().count());
    square.multiply(to_device(device(), share_of(known_solution(n), A.rows()).values), y);
    EXPECT_LT(relative_distance(whole(to_host(device(), y)), times(hub, times(hub, known_solution(n)))),
              1e-14);
}

TEST_P(Multigrid, InterpolationKeepsConstantsAwayFromTheWalls) {
    const auto A = take_in(world(), device(), upload(device(), grid(20, 0.1))).matrix;
    const Eigen::MatrixXd P = in_eigen(prolongation(A, 1, {0.25}));
    EXPECT_GE(P.minCoeff(), 0);
    for (int y = 1; y < 19; ++y)
        for (int x = 1; x < 19; ++x) {
            EXPECT_NEAR(P.row(20 * y + x).sum(), 1, 1e-14);
            EXPECT_LE((P.row(20 * y + x).array() != 0).count(), 4);
        }
}

TEST_P(Multigrid, TheHierarchyDoesNotDependOnTheRanks) {
    const Options options{.precond = Precond::amg, .backward_tol = 0};
    const RowBlock A = grid(130, 0.1);
    const Result together = solve_rows(device(), A, options);
    RowBlock on_root = repartition(world(), A, all_on_root(world(), A.columns));
    const Result alone = solve_rows(device(), on_root, options);
    EXPECT_TRUE(together.converged());
    EXPECT_LE(together.iterations, 25);
    EXPECT_EQ(together.iterations, alone.iterations);
    EXPECT_GE(together.levels.size(), 4);
    EXPECT_EQ(together.operator_complexity(), alone.operator_complexity());
    EXPECT_EQ(solve_rows(device(), A, options).history, together.history);
}

TEST_P(Multigrid, SignsScalesAndPrecisionChangeLittle) {
    const auto iterations = [](const std::function<double(GlobalIndex)>& row_factor, Precision precision) {
        RowBlock A = grid(50, 0.1);
        for (Index i = 0; i < A.rows(); ++i)
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
                A.value[p] *= row_factor(A.partition.first() + i);
        const Result result = solve_rows(
            device(), A, {.precond = Precond::amg, .precision = precision, .rtol = 1e-10, .backward_tol = 0});
        EXPECT_TRUE(result.converged());
        EXPECT_EQ(result.choice, "amg");
        return result.iterations;
    };
    const int plain = iterations([](GlobalIndex) { return 1; }, Precision::double_only);
    EXPECT_NEAR(iterations([](GlobalIndex) { return -1e200; }, Precision::mixed), plain, 1);
    EXPECT_NEAR(iterations([](GlobalIndex i) { return i % 3 == 0 ? -1e-200 : 1e-200; }, Precision::mixed),
                plain, 2);
    EXPECT_NEAR(
        iterations([](GlobalIndex i) { return std::pow(1e5, random_number(1, i)); }, Precision::automatic),
        plain, 4);
}

TEST_P(Multigrid, NewValuesReuseTheCoarsening) {
    RowBlock A = grid(80, 0.1);
    LinearSolver solver(world(), device(), A, {.backward_tol = 0});
    const std::vector<double> b(A.columns, 1);
    const Solved first = solve(solver, A.partition, b);
    EXPECT_EQ(first.preconditioner, "amg");

    const RowBlock next = grid(80, 0.09);
    solver.update_values_on_device(to_device(device(), next.value));
    const std::size_t held = device().bytes_in_use();
    const Solved refreshed = solve(solver, A.partition, b);
    LinearSolver fresh(world(), device(), next, {.backward_tol = 0});
    const Solved expected = solve(fresh, A.partition, b);
    EXPECT_LT(relative_distance(refreshed.x, expected.x), 1e-7);
    EXPECT_GT(relative_distance(refreshed.x, first.x), 0.1);
    EXPECT_LE(refreshed.iterations, expected.iterations + 2);
    EXPECT_EQ(refreshed.operator_complexity(), first.operator_complexity());

    const std::size_t with_fresh = device().bytes_in_use();
    solver.update_values_on_device(to_device(device(), A.value));
    EXPECT_EQ(solve(solver, A.partition, b).x, first.x);
    EXPECT_EQ(device().bytes_in_use(), with_fresh);
    EXPECT_GT(with_fresh, held);
}

TEST_P(Multigrid, AKeptHierarchyFollowsTheSizeOfEachRow) {
    const RowBlock A = grid(80, 0.1);
    std::vector<double> scaled = A.value;
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            scaled[p] *= std::pow(3, random_number(1, A.partition.first() + i));
    const auto iterations = [&](Reuse reuse) {
        LinearSolver solver(world(), device(), A, {.method = Method::gmres, .backward_tol = 0});
        const std::vector<double> b(A.columns, 1);
        const int first = solve(solver, A.partition, b).iterations;
        solver.update_values_on_device(to_device(device(), scaled), reuse);
        const Solved later = solve(solver, A.partition, b);
        EXPECT_EQ(later.reused, Reuse::preconditioner);
        return later.iterations - first;
    };
    EXPECT_LE(iterations(Reuse::automatic), 2);
    EXPECT_GT(iterations(Reuse::preconditioner), 10);
}

TEST_P(Multigrid, TheCallersOwnMethodGetsASymmetricCycle) {
    const RowBlock A = grid(40, 0.1);
    RowBlock symmetric = A;
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            symmetric.value[p] = A.column[p] == A.partition.first() + i ? 4 : -1;
    LinearSolver solver(
        world(), device(), symmetric,
        {.method = Method::gmres, .precond = Precond::amg, .precision = Precision::double_only});
    const auto applied = [&](Transpose transpose) {
        Array<double> y(device(), A.rows());
        solver.precondition(to_device(device(), share_of(known_solution(A.columns), A.partition).values), y,
                            transpose);
        return whole(to_host(device(), y));
    };
    EXPECT_LT(relative_distance(applied(Transpose::no), applied(Transpose::yes)), 1e-13);

    solve(solver, A.partition, known_solution(A.columns));
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            if (A.column[p] == A.partition.first() + i) symmetric.value[p] += 0.1 * double(A.column[p] % 3);
    solver.update_values_on_device(to_device(device(), symmetric.value), Reuse::automatic);
    EXPECT_LT(relative_distance(applied(Transpose::no), applied(Transpose::yes)), 1e-13);
    EXPECT_EQ(solve(solver, A.partition, known_solution(A.columns)).reused, Reuse::preconditioner);
}

TEST_P(Multigrid, TheCycleForGmresServesTheTransposeAsWell) {
    const RowBlock A = grid(60, 0.1);
    const auto iterations = [&](const char* options) {
        LinearSolver solver(world(), device(), A, {.precond = Precond::amg, .backward_tol = 0}, options);
        return solve(solver, A.partition, known_solution(A.columns)).iterations;
    };
    EXPECT_NEAR(iterations("transpose"), iterations(""), 1);
}

TEST(LargeMultigrid, CyclesAreShortUntilTheyTurnOutSlow) {
    const RowBlock A = grid(320, 0.1);
    const Device cpu = Device::cpu();
    LinearSolver solver(world(), cpu, A, {.method = Method::gmres, .backward_tol = 0});
    const std::vector<double> b = known_solution(A.columns);
    const Solved quick = solve(solver, A.partition, b);
    EXPECT_TRUE(quick.converged());
    EXPECT_GT(quick.iterations, 8);
    const std::size_t with_short = cpu.bytes_in_use();

    std::vector<double> scaled = A.value;
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            scaled[p] *= std::pow(8, random_number(1, A.partition.first() + i));
    solver.update_values_on_device(scaled, Reuse::preconditioner);
    EXPECT_TRUE(solve(solver, A.partition, b).converged());
    EXPECT_GE(cpu.bytes_in_use(), with_short + sizeof(double) * 2 * (30 - 8) * A.rows());

    solver.update_values_on_device(A.value, Reuse::preconditioner);
    EXPECT_EQ(solve(solver, A.partition, b).x, quick.x);
}

TEST_P(Multigrid, NewValuesThatSpoilTheAnalysisAreAnalysedAgain) {
    RowBlock A = rows_of({{2, 1}, {1, 2}});
    const auto values_of = [&](double diagonal, double other) {
        for (Index p = 0; p < A.entries(); ++p)
            A.value[p] = A.column[p] == A.partition.first() + p / 2 ? diagonal : other;
        return to_device(device(), A.value);
    };
    LinearSolver solver(world(), device(), A, {.precond = Precond::ilu0});
    solver.update_values_on_device(values_of(1, 0));
    EXPECT_THAT(solve(solver, A.partition, {3, 4}).x, testing::Pointwise(testing::DoubleNear(1e-12), {3, 4}));
    solver.update_values_on_device(values_of(0, 1));
    EXPECT_THAT(error_of([&] { solver.update_values_on_device(values_of(1, NAN)); }).what(),
                HasSubstr("row 1"));
    EXPECT_THAT(solve(solver, A.partition, {3, 4}).x, testing::Pointwise(testing::DoubleNear(1e-12), {4, 3}));
}

// A grid in which some unknowns stand for weighted means of the rest, and feed back on them all.
RowBlock grid_with_means(int side, const std::vector<GlobalIndex>& means, double feedback) {
    const RowBlock plain = grid(side, 0.1);
    RowBlock A{plain.partition, plain.columns};
    const auto add = [&](GlobalIndex column, double value) {
        A.column.push_back(column);
        A.value.push_back(value);
    };
    for (Index i = 0; i < plain.rows(); ++i) {
        const GlobalIndex row = A.partition.first() + i;
        if (std::ranges::count(means, row) > 0) {
            for (GlobalIndex j = 0; j < A.columns; ++j)
                add(j, j == row ? 1 : -(1 + random_number(row, j)) / (2.0 * side * side));
        } else {
            for (Index p = plain.row_start[i]; p < plain.row_start[i + 1]; ++p)
                add(plain.column[p], plain.value[p]);
            add(row, feedback * static_cast<double>(means.size()));
            for (const GlobalIndex mean : means) add(mean, -feedback);
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    sort_and_sum(A);
    return A;
}

TEST_P(Multigrid, AFewDenseRowsCostAFewIterations) {
    const Options options{.precond = Precond::amg, .backward_tol = 0};
    const std::vector<GlobalIndex> means{0, 5'050, 14'399};
    const int plain = solve_rows(device(), grid(120, 0.1), options).iterations;
    for (const double feedback : {1e-4, 1.0}) {
        const RowBlock A = grid_with_means(120, means, feedback);
        const Result result = solve_rows(device(), A, options);
        EXPECT_TRUE(result.converged());
        EXPECT_EQ(result.choice, "amg");
        EXPECT_LE(result.iterations, plain + 2 * std::ssize(means));

        LinearSolver solver(world(), device(), A, options);
        const std::vector<double> b(A.columns, 1);
        const Solved first = solve(solver, A.partition, b);
        solver.update_values_on_device(to_device(device(), A.value));
        const Solved refreshed = solve(solver, A.partition, b);
        EXPECT_EQ(refreshed.reused, Reuse::analysis);
        EXPECT_EQ(refreshed.x, first.x);
    }
}

TEST_P(Multigrid, DenseRowsThatFitAreKept) {
    const Result result = solve_rows(device(), grid_with_means(60, {77}, 1e-4),
                                     {.precond = Precond::amg, .partition = Partitioning::rows});
    EXPECT_TRUE(result.converged());
    EXPECT_EQ(result.levels.at(0).entries,
              world().sum<GlobalIndex>(grid_with_means(60, {77}, 1e-4).entries()));
}

TEST_P(Multigrid, DenseRowsAreNotCutWhereSymmetryIsNeeded) {
    auto A = take_in(world(), device(), upload(device(), grid_with_means(120, {77}, 1e-4))).matrix;
    Result result;
    build<double>({A, Options{}}, described("amg")).M->describe(result);
    EXPECT_EQ(result.levels.at(0).entries, A.total_entries() - (120 * 120 - 1));
    EXPECT_THAT(build<double>({A, {.method = Method::cg}}, described("amg")).flaw,
                HasSubstr("a coarse point"));
}

TEST_P(Multigrid, AFailedCoarseningIsSaidAndAutoMovesOn) {
    // Every unknown depends on the first, whose coarse row is therefore as long as the matrix.
    const GlobalIndex n = GlobalIndex{6000} * world().size();
    RowBlock A{Partition::even(world(), n), n};
    for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i) {
        A.column.insert(A.column.end(), {i == 0 ? 1 : 0, i});
        A.value.insert(A.value.end(), {-1, 2});
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    const Result named = solve_rows(device(), A, {.precond = Precond::amg, .partition = Partitioning::rows});
    EXPECT_EQ(named.status, Status::breakdown);
    EXPECT_THAT(named.explanation, HasSubstr("amg was no use: a coarse"));
    EXPECT_EQ(named.choice.rfind("amg was no use"), 0) << "said more than once";
    const Result automatic = solve_rows(device(), A, {.partition = Partitioning::rows});
    EXPECT_TRUE(automatic.converged());
    EXPECT_THAT(automatic.choice, testing::StartsWith("amg was no use"));
}

TEST_P(Multigrid, WhereCoarseningStallsTheLastLevelIsFactorised) {
    // Random couplings have no locality, so coarse levels fill up.
    constexpr GlobalIndex n = 6000;
    RowBlock A{Partition::even(world(), n), n};
    for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i) {
        for (int k = 0; k < 5; ++k) {
            A.column.insert(A.column.end(), {i, static_cast<GlobalIndex>(scramble(5 * i + k) % n)});
            A.value.insert(A.value.end(), {1.001, -1});
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    sort_and_sum(A);
    const Result result = solve_rows(device(), A, {.precond = Precond::amg, .partition = Partitioning::rows});
    EXPECT_TRUE(result.converged());
    EXPECT_EQ(result.choice, "amg");
    ASSERT_GE(result.levels.size(), 2);
    EXPECT_GT(result.levels.back().rows, 80);
    EXPECT_LE(result.iterations, 30);
}

TEST_P(Multigrid, AutoMovesOnFromAnIndefiniteSystem) {
    const Result result = solve_rows(device(), grid(72, 1.3), {.rtol = 1e-12});
    EXPECT_TRUE(result.converged());
    EXPECT_THAT(result.choice, testing::StartsWith("amg stalled after"));
    EXPECT_LE(result.iterations, 100);
}

}  // namespace
}  // namespace krylith::test
