#include <Eigen/Dense>
#include <krylith/batch.hpp>

#include "kernels/array.hpp"
#include "kernels/cells/pattern.hpp"
#include "kernels/portable/hash.hpp"
#include "tests/support/support.hpp"

// Many small systems through the C++ interface, against Eigen.
namespace krylith::test {
namespace {

using testing::Each;
using testing::HasSubstr;

using Cells = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Cells, each_device(), device_name);

// On both sides of each change of kernel.
constexpr std::array tried_sizes{1, 2, 3, 5, 8, 9, 32, 33, 54, 64, 65, 96, 97, 113, 144, 168, 169, 193, 256};

Options cells_on(const Device& device) {
    return {.device = device.is_gpu() ? DeviceKind::gpu : DeviceKind::cpu};
}

struct RandomCells {
    RandomCells(int systems, int size, std::uint64_t seed)
        : count(systems), n(size), values(std::size_t(count) * n * n), b(std::size_t(count) * n) {
        for (std::size_t k = 0; k < values.size(); ++k)
            values[k] = random_number(seed, static_cast<GlobalIndex>(k));
        for (std::size_t k = 0; k < b.size(); ++k)
            b[k] = random_number(seed + 1, static_cast<GlobalIndex>(k));
    }
    // By rows.
    auto matrix(int k) {
        return Eigen::Map<Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>(
            &values[std::size_t(k) * n * n], n, n);
    }
    Eigen::Map<Eigen::VectorXd> part(std::vector<double>& all, int k) const {
        return {&all[std::size_t(k) * n], n};
    }
    void expect_solves(const Eigen::MatrixXd& A, std::vector<double>& x, int k) {
        const Eigen::VectorXd expected = A.partialPivLu().solve(part(b, k));
        EXPECT_LE((part(x, k) - expected).norm(), 1e-9 * expected.norm()) << "size " << n << ", system " << k;
    }

    int count, n;
    std::vector<double> values, b;
};

TEST_P(Cells, AgreeWithEigenInEitherOrderAndAsIMinusGammaJ) {
    for (const int n : tried_sizes) {
        RandomCells cells(5, n, n);
        if (n > 1) cells.matrix(2).diagonal().setZero();
        std::vector<double> x(cells.b.size());
        Batch batch = Batch::dense(cells.count, n, cells.values);
        BatchSolver solver(batch, cells_on(device()));
        EXPECT_THAT(solver.solve(cells.b, x), Each(CellStatus::solved)) << n;
        for (int k = 0; k < cells.count; ++k) cells.expect_solves(cells.matrix(k), x, k);

        batch.form = Batch::Form::by_columns;
        solver.set_matrices(batch);
        solver.update_values(cells.values, 0.3);
        x = cells.b;
        EXPECT_THAT(solver.solve(x, x), Each(CellStatus::solved)) << n;
        for (int k = 0; k < cells.count; ++k)
            cells.expect_solves(Eigen::MatrixXd::Identity(n, n) - 0.3 * cells.matrix(k).transpose(), x, k);
    }
}

TEST_P(Cells, BearRowsAndColumnsInAnyUnits) {
    for (const int n : {4, 54, 150}) {
        RandomCells cells(4, n, 7), scaled = cells;
        const auto units = [&](std::uint64_t seed, double decades) -> Eigen::VectorXd {
            return Eigen::VectorXd::NullaryExpr(
                n, [&](Eigen::Index i) { return std::pow(10, decades * random_number(seed, i)); });
        };
        const Eigen::VectorXd of_rows = units(1, 100), of_columns = units(2, 10);
        for (int k = 0; k < cells.count; ++k) {
            scaled.matrix(k) = of_rows.asDiagonal() * cells.matrix(k) * of_columns.asDiagonal();
            scaled.part(scaled.b, k).array() *= of_rows.array();
        }
        std::vector<double> x(cells.b.size());
        EXPECT_THAT(BatchSolver(Batch::dense(4, n, scaled.values), cells_on(device())).solve(scaled.b, x),
                    Each(CellStatus::solved));
        for (int k = 0; k < cells.count; ++k) {
            cells.part(x, k).array() *= of_columns.array();
            cells.expect_solves(cells.matrix(k), x, k);
        }
    }
}

TEST_P(Cells, TraceSpeciesAndSteepChainsAreRightInEveryUnknown) {
    const std::vector<double> A{11,    -1e4, 0, 0,    20001, 0,    -10, -1e4, 1,      // stiff kinetics
                                1,     0,    0, 1e14, 1,     0,    0,   1e14, 1,      // triangular
                                4e-15, 1,    0, 0,    4,     1e15, 0,   0,    4e15},  // in very unlike units
        b{1, 1e-20, 1e-16, 1, 0, 0, 5, 5, 4},
        expected{1.0 / 11, 1e-20 / 20001, 10.0 / 11, 1, -1e14, 1e28, 1e15, 1, 1e-15};
    std::vector<double> x(b.size());
    EXPECT_THAT(BatchSolver(Batch::dense(3, 3, A), cells_on(device())).solve(b, x), Each(CellStatus::solved));
    for (std::size_t i = 0; i < x.size(); ++i) EXPECT_NEAR(x[i] / expected[i], 1, 1e-11) << i;
}

// Implicit Euler for first-order reactions. No term of its inverse is negative, so Gauss-Seidel in long
// double gives every digit.
TEST_P(Cells, SpeciesThirtyDecadesApartKeepTheirDigits) {
    constexpr int n = 8;
    RandomCells cells(100, n, 13);
    for (double& value : cells.values) value = std::abs(value) < 0.3 ? -std::pow(10, 5 * value) : 0;
    for (double& value : cells.b) value = std::pow(10, 15 * value);
    for (int k = 0; k < cells.count; ++k) {
        cells.matrix(k).diagonal().setZero();
        cells.matrix(k).diagonal() = 1 - cells.matrix(k).colwise().sum().array();
    }
    std::vector<double> x(cells.b.size());
    EXPECT_THAT(BatchSolver(Batch::dense(cells.count, n, cells.values), cells_on(device())).solve(cells.b, x),
                Each(CellStatus::solved));
    for (int k = 0; k < cells.count; ++k) {
        const Eigen::Matrix<long double, n, n> A = cells.matrix(k).cast<long double>();
        Eigen::Matrix<long double, n, 1> expected = Eigen::Matrix<long double, n, 1>::Zero();
        for (int sweep = 0; sweep < 1000; ++sweep)
            for (int i = 0; i < n; ++i) {
                expected[i] = 0;
                expected[i] = (cells.b[k * n + i] - A.row(i).dot(expected)) / A(i, i);
            }
        for (int i = 0; i < n; ++i)
            ASSERT_NEAR(x[k * n + i] / static_cast<double>(expected[i]), 1, 1e-9) << k << ", " << i;
    }
}

TEST_P(Cells, ABadOneCostsOnlyItself) {
    using enum CellStatus;
    for (const int n : {3, 54, 100, 200}) {
        RandomCells cells(10, n, 3);
        cells.matrix(1).row(n - 1).setZero();
        cells.matrix(2).col(1).setZero();
        cells.matrix(3).row(0) = 0.3 * cells.matrix(3).row(1) + 0.7 * cells.matrix(3).row(2);
        cells.matrix(4)(2, 1) = NAN;
        cells.matrix(5)(0, n - 1) = INFINITY;
        cells.part(cells.b, 6)[1] = NAN;
        cells.matrix(7).setZero();
        cells.part(cells.b, 8).setZero();
        std::vector<double> x(cells.b.size(), 7);
        EXPECT_THAT(BatchSolver(Batch::dense(10, n, cells.values), cells_on(device())).solve(cells.b, x),
                    testing::ElementsAre(solved, singular, singular, singular, not_finite, not_finite,
                                         not_finite, singular, solved, solved))
            << n;
        for (int k = 1; k < 9; ++k) EXPECT_EQ(cells.part(x, k).norm(), 0) << n << ", system " << k;
        for (const int k : {0, 9}) cells.expect_solves(cells.matrix(k), x, k);
    }
}

TEST_P(Cells, DependentRowsAreFoundWhateverTheRounding) {
    for (const int n : {3, 20, 70}) {
        RandomCells cells(200, n, 11);
        for (int k = 0; k < cells.count; ++k) {
            auto A = cells.matrix(k);
            A.diagonal().array() += k % 2 * n;
            A.row(k % n) =
                k % 3 == 0 ? A.row((k + 1) % n).eval() : 0.3 * A.row((k + 1) % n) + 7 * A.row((k + 2) % n);
            cells.part(cells.b, k) = A.rowwise().sum();
        }
        std::vector<double> x(cells.b.size());
        EXPECT_THAT(
            BatchSolver(Batch::dense(cells.count, n, cells.values), cells_on(device())).solve(cells.b, x),
            Each(CellStatus::singular))
            << n;
    }
}

// Whole-number rates with columns that sum to zero. Each step along the chain magnifies the rounding, so the
// last pivot is far from zero.
TEST_P(Cells, ASingularChainIsFoundThoughItsPivotsLookSound) {
    for (const int n : {10, 40}) {
        RandomCells cells(50, n, 3);
        for (int k = 0; k < cells.count; ++k) {
            auto A = cells.matrix(k);
            A.setZero();
            A.diagonal(-1).setConstant(3), A.diagonal(1).setConstant(100 + k);
            A.diagonal() = (-A.colwise().sum()).eval();
        }
        std::vector<double> x(cells.b.size(), 1.0);
        EXPECT_THAT(BatchSolver(Batch::dense(cells.count, n, cells.values), cells_on(device())).solve(x, x),
                    Each(CellStatus::singular))
            << n;
    }
}

// Partial pivoting doubles the last column at every step.
TEST_P(Cells, GrowthIsRefinedAwayOrReported) {
    for (const int n : {45, 200}) {
        RandomCells cells(1, n, 5);
        cells.matrix(0) = Eigen::MatrixXd::Constant(n, n, -0.999).triangularView<Eigen::StrictlyLower>();
        cells.matrix(0).diagonal().setOnes();
        cells.matrix(0).col(n - 1).setConstant(0.9);
        std::vector<double> x(n);
        const CellStatus status =
            BatchSolver(Batch::dense(1, n, cells.values), cells_on(device())).solve(cells.b, x)[0];
        const double residual = (cells.matrix(0) * cells.part(x, 0) - cells.part(cells.b, 0)).norm();
        EXPECT_EQ(status == CellStatus::solved, residual < 1e-9) << n;
        EXPECT_TRUE(status == CellStatus::solved || n > 45);
    }
}

TEST_P(Cells, ShareOnePatternOnTheDevice) {
    const std::vector<int> row_start{1, 3, 4, 5}, column{3, 2, 1, 2};  // with no diagonal
    RandomCells cells(300, 3, 9);
    std::vector<double> values;
    for (int k = 0; k < cells.count; ++k) {
        auto A = cells.matrix(k);
        A(0, 0) = A(1, 1) = A(1, 2) = A(2, 0) = A(2, 2) = 0;
        values.insert(values.end(), {A(0, 2), A(0, 1), A(1, 0), A(2, 1)});
    }
    const Array<double> on_device = to_device(device(), values), b = to_device(device(), cells.b);
    Array<double> found(device(), b.size());
    device().wait();
    Batch batch =
        Batch::csr(cells.count, row_start, column, on_device, {.base = 1, .on_gpu = device().is_gpu()});
    batch.gamma = 0.5;
    EXPECT_THAT(BatchSolver(batch, cells_on(device())).solve(b, found), Each(CellStatus::solved));
    std::vector<double> x = to_host(device(), found);
    for (int k = 0; k < cells.count; ++k)
        cells.expect_solves(Eigen::Matrix3d::Identity() - 0.5 * cells.matrix(k), x, k);
}

// A hub, a chain and a few random couplings, so that the factors stay sparse.
struct SparseCells : RandomCells {
    SparseCells(int systems, int size) : RandomCells(systems, size, size) {
        for (int i = 0; i < n; ++i) {
            for (int j = 0; j < n; ++j) {
                const bool is_given =
                    i == 3 || j == 3 || j == i || j == i + 1 || random_number(1, i * n + j) > 1 - 1.0 / n;
                if (is_given) column.push_back(j);
                for (int k = 0; k < count && !is_given; ++k) matrix(k)(i, j) = 0;
            }
            row_start.push_back(static_cast<int>(column.size()));
        }
        for (int k = 0; k < count; ++k) matrix(k).diagonal().array() += 2;
    }
    std::vector<double> on_pattern() {
        std::vector<double> given;
        for (int k = 0; k < count; ++k)
            for (int i = 0; i < n; ++i)
                for (int p = row_start[i]; p < row_start[i + 1]; ++p)
                    given.push_back(matrix(k)(i, column[p]));
        return given;
    }
    bool takes_sparse_path() const {
        std::vector<Index> position(std::size_t(n) * n, -1);
        for (int i = 0; i < n; ++i)
            for (int p = row_start[i]; p < row_start[i + 1]; ++p) position[i * n + column[p]] = p;
        return CellPattern(n, position).pays();
    }

    std::vector<int> row_start{0}, column;
};

TEST_P(Cells, WithSparseFactorsAgreeWithEigen) {
    for (const int n : {20, 54, 144, 256}) {
        SparseCells cells(7, n);
        ASSERT_TRUE(cells.takes_sparse_path()) << n;
        const std::vector<double> values = cells.on_pattern();
        BatchSolver solver(Batch::csr(cells.count, cells.row_start, cells.column, values),
                           cells_on(device()));
        std::vector<double> x(cells.b.size());
        EXPECT_THAT(solver.solve(cells.b, x), Each(CellStatus::solved)) << n;
        for (int k = 0; k < cells.count; ++k) cells.expect_solves(cells.matrix(k), x, k);

        solver.update_values(values, -0.4);
        x = cells.b;
        EXPECT_THAT(solver.solve(x, x), Each(CellStatus::solved)) << n;
        for (int k = 0; k < cells.count; ++k)
            cells.expect_solves(Eigen::MatrixXd::Identity(n, n) + 0.4 * cells.matrix(k), x, k);
    }
}

TEST_P(Cells, ThatFixedPivotsFailOnArePivotedOrReported) {
    using enum CellStatus;
    for (const int n : {20, 144}) {
        SparseCells cells(8, n);
        cells.matrix(1).diagonal().head(4).setZero();
        cells.matrix(2).diagonal().head(4) *= 1e-17;
        cells.matrix(3).row(5).setZero();
        cells.matrix(4)(3, 1) = NAN;
        cells.matrix(5).row(3) = 0.3 * cells.matrix(5).row(1) + 0.7 * cells.matrix(5).row(7);
        cells.part(cells.b, 5) = cells.matrix(5).rowwise().sum();  // even with a b that it can reach
        cells.part(cells.b, 6)[2] = INFINITY;
        const std::vector<double> values = cells.on_pattern();
        std::vector<double> x = cells.b;
        EXPECT_THAT(
            BatchSolver(Batch::csr(8, cells.row_start, cells.column, values), cells_on(device())).solve(x, x),
            testing::ElementsAre(solved, solved, solved, singular, not_finite, singular, not_finite, solved))
            << n;
        for (const int k : {0, 1, 2, 7}) cells.expect_solves(cells.matrix(k), x, k);
        for (const int k : {3, 4, 5, 6}) EXPECT_EQ(cells.part(x, k).norm(), 0) << n << ", system " << k;
    }
}

TEST_P(Cells, BadArgumentsAreNamedAndChangeNothing) {
    RandomCells cells(3, 2, 1);
    std::vector<double> x(6), long_x(7);
    BatchSolver solver(cells_on(device()));
    const auto refusal = [](const std::function<void()>& call) {
        try {
            call();
        } catch (const Error& error) {
            return std::string(error.what());
        }
        return std::string();
    };
    EXPECT_THAT(refusal([&] { solver.solve(cells.b, x); }), HasSubstr("before the matrices"));
    solver.set_matrices(Batch::dense(3, 2, cells.values));
    const auto with_pattern = [&](const std::vector<int>& row_start, const std::vector<int>& column) {
        return refusal([&] { solver.set_matrices(Batch::csr(6, row_start, column, cells.values)); });
    };
    EXPECT_THAT(refusal([&] { solver.set_matrices(Batch::dense(1, 257, cells.values)); }),
                HasSubstr("size is 257"));
    EXPECT_THAT(refusal([&] { solver.set_matrices(Batch::dense(2, 2, cells.values)); }),
                HasSubstr("values has 12"));
    EXPECT_THAT(with_pattern({0, 1, 2}, {0, 2}), HasSubstr("column holds 2"));
    EXPECT_THAT(with_pattern({0, 2, 1}, {0, 1}), HasSubstr("row_start must rise"));
    EXPECT_THAT(with_pattern({0, 2, 2}, {1, 1}), HasSubstr("row 0, column 1 twice"));
    EXPECT_THAT(refusal([&] { solver.update_values(cells.b); }), HasSubstr("values has 6"));
    EXPECT_THAT(refusal([&] { solver.update_values(cells.values, NAN); }), HasSubstr("gamma"));
    EXPECT_THAT(refusal([&] { solver.solve(cells.b, long_x); }), HasSubstr("x has 7"));
    EXPECT_THAT(refusal([&] { solver.solve({long_x.data(), 6}, {&long_x[1], 6}); }), HasSubstr("overlap"));
    EXPECT_THAT(solver.solve(cells.b, x), Each(CellStatus::solved));
    cells.expect_solves(cells.matrix(2), x, 2);
    EXPECT_THAT(BatchSolver(Batch::dense(0, 2, {}), cells_on(device())).solve({}, {}), testing::IsEmpty());
}

}  // namespace
}  // namespace krylith::test
