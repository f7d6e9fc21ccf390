#include <krylith/krylith.hpp>

#include "tests/solver/sparse.hpp"

// Host arrays on every rank, solved by one rank for each device.
namespace krylith::test {
namespace {

using testing::HasSubstr;

struct Gathered : OnEachDevice {
    // The second of three ranks owns nothing.
    static RowBlock uneven_rows(const Sparse& A) {
        const int size = world().size(), rank = world().rank();
        return rows_of(A, Partition::of_counts(world(), size == 1          ? A.rows()
                                                        : rank == 0        ? A.rows() - 7
                                                        : rank == size - 1 ? 7
                                                                           : 0));
    }
    static Solver solver_for(const Matrix& A, const std::string& options = "") {
        Solver solver({.device = on_gpu() ? DeviceKind::gpu : DeviceKind::cpu, .rtol = 1e-10});
        solver.set_options("--gather-ranks on " + options);
        solver.set_matrix(A);
        return solver;
    }
    static Matrix csr_of(const RowBlock& A) {
        return Matrix::csr(A.row_start, A.column, A.value, {.comm = world().handle()});
    }
    static Result expect_solves(Solver& solver, const Sparse& A, const Partition& rows) {
        const std::vector<double> b = share_of(times(A, known_solution(A.rows())), rows).values;
        std::vector<double> x(b.size());
        Result result = solver.solve(b, x);
        EXPECT_TRUE(result.converged()) << result.explanation;
        EXPECT_LT(relative_distance(whole(x), known_solution(A.rows())), 1e-7);
        return result;
    }
};
INSTANTIATE_TEST_SUITE_P(, Gathered, each_device(), device_name);

TEST_P(Gathered, ManyPiecesArriveInOrderAndNewValuesFollow) {
    const Sparse A = shifted(laplacian(260), 1), next = shifted(A, 1);
    const RowBlock rows = uneven_rows(A);
    Solver solver = solver_for(csr_of(rows), "--precond jacobi");
    const Result result = expect_solves(solver, A, rows.partition);
    EXPECT_EQ(result.halo, 0);
    EXPECT_EQ(result.history.size(), result.iterations + 1);
    solver.update_values(uneven_rows(next).value);
    solver.set_options("--precond ilu0");
    EXPECT_EQ(expect_solves(solver, next, rows.partition).preconditioner, "ilu0");
}

TEST_P(Gathered, OffLeavesEachRankItsRows) {
    const Sparse A = laplacian(9);
    const RowBlock rows = rows_of(A);
    Solver solver = solver_for(csr_of(rows), "--gather-ranks off --precond jacobi");
    EXPECT_EQ(expect_solves(solver, A, rows.partition).halo > 0, world().size() > 1);
}

TEST_P(Gathered, TripletsFromOneAndSeveralVectors) {
    const Sparse A = laplacian(9);
    const RowBlock rows = rows_of(A);
    std::vector<int> row, column;
    for (Index i = 0; i < rows.rows(); ++i)
        row.resize(rows.row_start[i + 1], static_cast<int>(rows.partition.first()) + i + 1);
    for (const GlobalIndex j : rows.column) column.push_back(static_cast<int>(j) + 1);
    Solver solver = solver_for(
        Matrix::triplets(rows.rows(), row, column, rows.value, {.comm = world().handle(), .base = 1}));
    solver.set_fields(std::vector<int>(rows.rows()));
    std::vector<double> b = share_of(times(A, known_solution(A.rows())), rows.partition).values;
    for (Index i = 0; i < rows.rows(); ++i) b.push_back(-2 * b[i]);
    std::vector<double> x(b.size());
    const std::vector<double> weights(rows.rows(), 3);
    EXPECT_EQ(solver.solve(2, b, x, {.weights = weights}).size(), 2);
    for (Index i = 0; i < rows.rows(); ++i) {
        EXPECT_NEAR(x[i], known_solution(A.rows())[rows.partition.first() + i], 1e-8);
        EXPECT_NEAR(x[rows.rows() + i], -2 * x[i], 1e-8);
    }
}

TEST_P(Gathered, CallbacksSeeTheirOwnRowsAndMayCommunicate) {
    const Sparse A = laplacian(9), shifted_A = shifted(A, 0.5);
    const RowBlock rows = uneven_rows(A);
    Solver solver = solver_for(csr_of(rows));
    int watched = 0;
    solver.set_operator([&](std::span<const double> x, std::span<double> y) {
        ASSERT_EQ(x.size(), rows.rows());
        std::ranges::copy(share_of(times(shifted_A, whole(x)), rows.partition).values, y.begin());
    });
    solver.set_preconditioner(
        [](std::span<const double> x, std::span<double> y) { std::ranges::copy(x, y.begin()); });
    solver.set_monitor([&](const Progress& progress) { return (watched = progress.iteration) >= 0; });
    const Result result = expect_solves(solver, shifted_A, rows.partition);
    EXPECT_EQ(watched, result.iterations);

    const bool is_last = world().rank() == world().size() - 1;
    std::vector<double> b(rows.rows(), 1), x(b.size());
    solver.set_monitor([&](const Progress& progress) { return !is_last || progress.iteration < 2; });
    EXPECT_EQ(solver.solve(b, x).status, Status::interrupted);
    solver.set_monitor(
        [&](const Progress&) { return is_last ? throw std::runtime_error("no more paper") : true; });
    EXPECT_THAT(error_of([&] { solver.solve(b, x); }).what(), HasSubstr("no more paper"));
    solver.set_monitor({});
    solver.set_preconditioner([&](std::span<const double> from, std::span<double> y) {
        if (is_last) throw std::runtime_error("out of ink");
        std::ranges::copy(from, y.begin());
    });
    EXPECT_THAT(error_of([&] { solver.solve(b, x); }).what(), HasSubstr("out of ink"));
    solver.set_preconditioner({});
    expect_solves(solver, shifted_A, rows.partition);
}

TEST_P(Gathered, BadInputOnAnyRankIsRefusedOnAllAndChangesNothing) {
    const Sparse A = laplacian(5);
    const RowBlock rows = rows_of(A);
    Solver solver = solver_for(csr_of(rows));
    RowBlock bad = rows;
    if (rows.partition.owns(24)) bad.value.back() = NAN, bad.column.back() = 25;
    EXPECT_THAT(error_of([&] { solver.update_values(bad.value); }).what(), HasSubstr("row 25"));
    EXPECT_THAT(error_of([&] { solver.set_matrix(csr_of(bad)); }).what(), HasSubstr("column holds 25"));
    if (rows.partition.owns(24)) bad.value.pop_back();
    EXPECT_THAT(error_of([&] { solver.update_values(bad.value); }).what(), HasSubstr("values has"));
    EXPECT_THAT(error_of([&] { solver.set_options("--gather-ranks off"); }).what(),
                HasSubstr("before the matrix"));
    expect_solves(solver, A, rows.partition);
}

}  // namespace
}  // namespace krylith::test
