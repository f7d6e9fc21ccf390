#include <complex>

#include <Eigen/Dense>
#include <krylith/complex.hpp>

#include "kernels/portable/hash.hpp"
#include "tests/support/support.hpp"

// Complex systems through the C++ interface, against dense Eigen.
namespace krylith::test {
namespace {

using Number = std::complex<double>;
using ComplexSolves = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, ComplexSolves, each_device(), device_name);

Number complex_noise(std::uint64_t seed, GlobalIndex k) {
    return {random_number(seed, 2 * k), random_number(seed, 2 * k + 1)};
}

// This rank's rows as triplets, last first, with each entry given as two halves.
struct Triplets {
    explicit Triplets(const Eigen::MatrixXcd& A) : rows(Partition::even(world(), A.rows())) {
        for (GlobalIndex i = rows.end() - 1; i >= rows.first(); --i)
            for (int half = 0; half < 2; ++half)
                for (GlobalIndex j = 0; j < A.cols(); ++j) {
                    if (A(i, j) == 0.0) continue;
                    row.push_back(i), column.push_back(j), values.push_back(A(i, j) / 2.0);
                }
    }
    ComplexMatrix matrix() const {
        return ComplexMatrix::triplets(rows.count(), row, column, values, {.comm = MPI_COMM_WORLD});
    }

    Partition rows;
    std::vector<GlobalIndex> row, column;
    std::vector<Number> values;
};

Options on(const Device& device, Precond precond = Precond::automatic) {
    return {.device = device.is_gpu() ? DeviceKind::gpu : DeviceKind::cpu, .precond = precond, .rtol = 1e-11};
}

// Solves with A, its transpose and its adjoint.
Result expect_as_eigen(ComplexSolver& solver, const Eigen::MatrixXcd& A) {
    const Partition rows = Partition::even(world(), A.rows());
    const Eigen::VectorXcd b =
        Eigen::VectorXcd::NullaryExpr(A.rows(), [](Eigen::Index i) { return complex_noise(7, i); });
    const Eigen::PartialPivLU<Eigen::MatrixXcd> lu(A);
    Result result;
    for (const auto& [option, expected] :
         {std::pair<const char*, Eigen::VectorXcd>{"transpose on", lu.transpose().solve(b)},
          {"transpose conjugate", lu.adjoint().solve(b)},
          {"transpose off", lu.solve(b)}}) {
        solver.set_options(option);
        Eigen::VectorXcd x = Eigen::VectorXcd::Zero(rows.count());
        const std::size_t count = rows.count();
        result = solver.solve({b.data() + rows.first(), count}, {x.data(), count});
        EXPECT_TRUE(result.converged()) << option << ": " << result.explanation;
        EXPECT_LE((x - expected.segment(rows.first(), rows.count())).norm(), 1e-7 * expected.norm())
            << option;
    }
    return result;
}

TEST_P(ComplexSolves, AgreeWithEigenOnRandomSystemsAndNewValues) {
    for (std::uint64_t seed = 1; seed <= 3; ++seed)
        for (const Precond precond :
             {Precond::automatic, Precond::jacobi, Precond::ilu0, Precond::ilut, Precond::lu}) {
            SCOPED_TRACE(testing::Message() << "seed " << seed << ", precond " << static_cast<int>(precond));
            const auto n = static_cast<int>(1 + scramble(seed) % 40);
            const auto drawn = [&](std::uint64_t values) {
                Eigen::MatrixXcd A = Eigen::MatrixXcd::Zero(n, n);
                for (int k = 0; k < 3 * n; ++k)
                    A(k / 3, static_cast<int>(scramble(seed + k) % n)) = complex_noise(values, k);
                // Every third has no real part.
                for (int i = 0; i < n; ++i) A(i, i) = i % 3 == 0 ? Number(0, 6) : std::polar(6.0, 1.0 * i);
                return A;
            };
            ComplexSolver solver(Triplets(drawn(seed)).matrix(), on(device(), precond));
            expect_as_eigen(solver, drawn(seed));
            solver.update_values(Triplets(drawn(seed + 9)).values);
            expect_as_eigen(solver, drawn(seed + 9));
        }
}

// With no diagonal and rows in unlike units, so that the matching has to move whole complex columns.
TEST_P(ComplexSolves, ExactFactorsAreComplexOnesAndHalfAsManyIfSymmetric) {
    constexpr int n = 40;
    Eigen::MatrixXcd A = Eigen::MatrixXcd::NullaryExpr(
        n, n, [](Eigen::Index i, Eigen::Index j) { return complex_noise(3, i * n + j); });
    A.diagonal().setZero();
    const Eigen::VectorXd units = Eigen::VectorXd::LinSpaced(n, -4, 4).array().exp();
    for (const auto& [matrix, fill] : {std::pair<Eigen::MatrixXcd, double>{units.asDiagonal() * A, 1},
                                       {A + A.adjoint(), 1},
                                       {A + A.transpose(), 0.5}}) {
        ComplexSolver solver(Triplets(matrix).matrix(), on(device(), Precond::lu));
        const Result result = expect_as_eigen(solver, matrix);
        EXPECT_LE(result.iterations, 2);
        EXPECT_NEAR(result.fill, fill, 0.04);
    }
}

// Brine round a grain that only stores charge, on a grid.
TEST_P(ComplexSolves, MultigridBearsPhasesThatDifferByARightAngle) {
    constexpr int side = 19;
    const auto admittances = [](Number turn) {
        Eigen::MatrixXcd A = Eigen::MatrixXcd::Zero(Eigen::Index{side} * side, Eigen::Index{side} * side);
        for (int i = 0; i < A.rows(); ++i) {
            const bool in_grain = std::abs(i % side - 9) < 5 && std::abs(i / side - 9) < 5;
            const Number y = turn * (in_grain ? Number(0, 1e-2) : Number(1, 1e-3));
            if (i < side) A(i, i) += y;
            for (const int j : {i % side + 1 < side ? i + 1 : -1, i + side < A.rows() ? i + side : -1})
                if (j >= 0) A(i, i) += y, A(j, j) += y, A(i, j) = A(j, i) = -y;
        }
        return A;
    };
    ComplexSolver solver(Triplets(admittances(1)).matrix(), on(device(), Precond::amg));
    for (const Number turn : {Number(1), Number(-1), Number(0.6, 0.8)}) {
        solver.update_values(Triplets(admittances(turn)).values, Reuse::analysis);
        const Result result = expect_as_eigen(solver, admittances(turn));
        EXPECT_EQ(result.choice, "amg");
        EXPECT_LE(result.iterations, 45);
        EXPECT_EQ(result.levels.at(0).rows, side * side);
    }
}

TEST_P(ComplexSolves, MessagesCountComplexRowsAndLeaveTheSolverUsable) {
    Eigen::MatrixXcd A = Eigen::MatrixXcd::Identity(6, 6) * Number(0, 2);
    const Triplets regular(A);
    ComplexSolver solver(regular.matrix(), on(device()));
    std::vector<Number> b(regular.rows.count(), 1), x(b.size() + 1);
    EXPECT_THAT(error_of([&] { solver.solve(b, x); }).what(), testing::HasSubstr("x has"));
    x.pop_back();
    if (regular.rows.owns(4)) b[4 - regular.rows.first()] = {0, NAN};
    EXPECT_THAT(error_of([&] { solver.solve(b, x); }).what(), testing::HasSubstr("at row 5 "));
    expect_as_eigen(solver, A);

    A(3, 3) = 0, A(3, 2) = Number(1, 1);
    solver.set_matrix(Triplets(A).matrix());
    b.assign(b.size(), 1);
    EXPECT_THAT(solver.solve(b, x).explanation, testing::HasSubstr("unknown 4 appears in no equation"));
}

}  // namespace
}  // namespace krylith::test
