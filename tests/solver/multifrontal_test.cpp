#include "solver/precond/direct/multifrontal.hpp"

#include <Eigen/Dense>

#include "kernels/portable/hash.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/direct/level_fronts.hpp"
#include "solver/prepare/symmetry.hpp"
#include "tests/solver/grids.hpp"
#include "tests/solver/sparse.hpp"

// The direct solver against dense Eigen, on seeded random matrices.
namespace krylith::test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

HostMatrix host_matrix(const MatrixXd& dense) {
    HostMatrix A;
    for (Index i = 0; i < dense.rows(); ++i) {
        for (Index j = 0; j < dense.cols(); ++j) {
            if (dense(i, j) == 0) continue;
            A.column.push_back(j);
            A.value.push_back(dense(i, j));
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

// Banded at random, with many zeros and tiny values on the diagonal, so that pivots are delayed; some have a
// border. It is not matched, which makes that worse.
MatrixXd awkward_matrix(int seed, bool is_symmetric, int most_rows) {
    const int n = 1 + static_cast<int>(scramble(seed) % most_rows), reach = 2 + seed % 13;
    std::int64_t draws = 0;
    const auto draw = [&] { return random_number(seed, draws++); };
    MatrixXd A = MatrixXd::Zero(n, n);
    for (int i = 0; i < n; ++i) {
        for (int k = 0; k < 4; ++k) A(i, std::clamp(i + static_cast<int>(reach * draw()), 0, n - 1)) = draw();
        A(i, (i + 1) % n) = 1 + draw() / 2;
        if (seed % 3 == 0) A(i, n - 1) = draw(), A(n - 1, i) = draw();
        const double kind = draw();
        if (n > 1) A(i, i) = kind < 0 ? 0 : kind < 0.3 ? 1e-9 * draw() : draw();
    }
    if (is_symmetric) A = MatrixXd(A + A.transpose());
    return A;
}

VectorXd random_column(Eigen::Index rows, int seed) {
    return VectorXd::NullaryExpr(rows, [&](Eigen::Index i) { return random_number(seed, i); });
}

// Fronts of either kind, with the matrix that they read.
struct Factorised {
    Factorised(const Device& on, bool by_levels, const HostMatrix& A, bool is_symmetric)
        : device(by_levels ? on : Device::cpu()), matrix(to_device_matrix(device, A)) {
        if (by_levels)
            factors = std::make_unique<LevelFronts>(device, matrix.view(), is_symmetric);
        else
            factors = std::make_unique<Multifrontal<double>>(A, 1, is_symmetric);
    }
    bool refactorise(const HostMatrix& A) const {
        return factors->refactorise(device, to_device_matrix(device, A).view());
    }
    Factors* operator->() const { return factors.get(); }

    Device device;
    Csr<double> matrix;
    std::unique_ptr<Factors> factors;
};

VectorXd solved_by(Factors& factors, VectorXd b, bool transposed = false,
                   const Device& device = Device::cpu()) {
    const std::span<double> given(b.data(), b.size());
    Array<double> x = to_device(device, given);
    factors.solve(x, x, transposed);
    copy(device, x, given);
    device.wait();
    return b;
}

VectorXd solved_by(const Factorised& made, const VectorXd& b, bool transposed = false) {
    return solved_by(*made.factors, b, transposed, made.device);
}

double backward_error(const MatrixXd& A, const VectorXd& x, const VectorXd& b) {
    return (A * x - b).norm() / (A.norm() * x.norm() + b.norm());
}

void expect_solves(const Factorised& factors, const MatrixXd& A) {
    const VectorXd b = random_column(A.rows(), 1);
    EXPECT_LT(backward_error(A, solved_by(factors, b), b), 1e-10);
    EXPECT_LT(backward_error(A.transpose(), solved_by(factors, b, true), b), 1e-10);
}

Inertia inertia_by_eigenvalues(const MatrixXd& A) {
    const VectorXd values = Eigen::SelfAdjointEigenSolver<MatrixXd>(A, Eigen::EigenvaluesOnly).eigenvalues();
    return {(values.array() > 1e-12).count(), (values.array() < -1e-12).count(),
            (values.array().abs() <= 1e-12).count()};
}

bool is_far_from_singular(const MatrixXd& A) {
    return Eigen::FullPivLU<MatrixXd>(A).setThreshold(1e-7).isInvertible();
}

// The CPU runs both ways through the tree, and a GPU its own.
class EitherFronts : public OnEachDevice {
protected:
    void for_each_way(const std::function<void()>& test) {
        for (const bool by_levels : {true, false}) {
            SCOPED_TRACE(by_levels ? "by levels" : "by subtrees");
            by_levels_ = by_levels;
            if (by_levels || !on_gpu()) test();
        }
    }
    Factorised analysed(const HostMatrix& A, bool is_symmetric) const {
        return {device(), by_levels_, A, is_symmetric};
    }
    // A shallow tree has larger fronts, and so needs a larger matrix to delay as often.
    int most_rows() const { return by_levels_ ? 200 : 90; }

private:
    bool by_levels_ = true;
};
INSTANTIATE_TEST_SUITE_P(, EitherFronts, each_device(), device_name);

TEST_P(EitherFronts, SolveUnsymmetricAndIndefiniteSystemsWithDelayedPivots) {
    for_each_way([&] {
        int tried = 0, with_more_fill = 0;
        for (int seed = 0; seed < 160; ++seed) {
            SCOPED_TRACE(seed);
            const bool is_symmetric = seed % 2 == 1;
            const MatrixXd A = awkward_matrix(seed, is_symmetric, most_rows());
            if (!is_far_from_singular(A)) continue;
            const Factorised factors = analysed(host_matrix(A), is_symmetric);
            ASSERT_EQ(factors->factorise({}), LuOutcome::factorised);
            EXPECT_FALSE(factors->was_singular());
            expect_solves(factors, A);
            EXPECT_EQ(factors->inertia(),
                      is_symmetric ? std::optional(inertia_by_eigenvalues(A)) : std::nullopt);
            ++tried;
            with_more_fill += factors->flops() > factors->estimate().flops ? 1 : 0;
        }
        EXPECT_GT(tried, 100);
        EXPECT_GT(with_more_fill, 30);
    });
}

TEST_P(EitherFronts, FactoriseADenseFrontInSeveralWindows) {
    for_each_way([&] {
        for (const bool is_symmetric : {false, true}) {
            MatrixXd A = random_column(Eigen::Index{290} * 290, 3).reshaped(290, 290);
            if (is_symmetric) A = MatrixXd(A + A.transpose());
            A.diagonal().setZero();
            const Factorised factors = analysed(host_matrix(A), is_symmetric);
            ASSERT_EQ(factors->factorise({}), LuOutcome::factorised);
            expect_solves(factors, A);
        }
    });
}

TEST_P(EitherFronts, CountTheNullVectorsAndSolveAConsistentSystem) {
    for_each_way([&] {
        for (int seed = 1; seed < 40; ++seed) {
            SCOPED_TRACE(seed);
            const bool is_symmetric = seed % 2 == 1;
            MatrixXd A = awkward_matrix(seed, is_symmetric, most_rows());
            const Eigen::Index n = A.rows();
            if (n < 8 || !is_far_from_singular(A.bottomRightCorner(n - 2, n - 2))) continue;
            A.row(0).setZero();
            A.row(1) = A.row(5);
            A.col(0).setZero();
            A.col(1) = A.col(5);
            const Factorised factors = analysed(host_matrix(A), is_symmetric);
            ASSERT_EQ(factors->factorise({}), LuOutcome::factorised);
            EXPECT_TRUE(factors->was_singular());
            const VectorXd b = A * random_column(n, 2);
            EXPECT_LT((A * solved_by(factors, b) - b).norm(), 1e-4 * b.norm());
            if (is_symmetric) {
                EXPECT_EQ(factors->inertia(), inertia_by_eigenvalues(A));
            }
            EXPECT_FALSE(factors.refactorise(host_matrix(A)));
        }
    });
}

TEST_P(EitherFronts, FollowValuesThatMoveByTenDecades) {
    for_each_way([&] {
        for (int seed = 0; seed < 24; ++seed) {
            SCOPED_TRACE(seed);
            const bool is_symmetric = seed % 2 == 1;
            MatrixXd A = awkward_matrix(seed, is_symmetric, most_rows());
            const VectorXd diagonal = random_column(A.rows(), seed);
            A.diagonal() = 1e5 * diagonal;
            const Factorised factors = analysed(host_matrix(A), is_symmetric);
            ASSERT_EQ(factors->factorise({}), LuOutcome::factorised);
            for (const double size : {1e2, 1e-1, 1e-5}) {
                A.diagonal() = size * diagonal;
                if (!is_far_from_singular(A)) break;
                ASSERT_TRUE(factors.refactorise(host_matrix(A)));
                expect_solves(factors, A);
            }
        }
    });
}

TEST_P(EitherFronts, RefuseValuesThatAreNoLongerSymmetric) {
    for_each_way([&] {
        MatrixXd A{{2, 1}, {1, 3}};
        const Factorised factors = analysed(host_matrix(A), true);
        ASSERT_EQ(factors->factorise({}), LuOutcome::factorised);
        A(0, 1) = 1 + 1e-9;
        EXPECT_FALSE(factors.refactorise(host_matrix(A)));
    });
}

// Large enough for blocks and windows, with whole runs of candidates that fail in them.
TEST_P(EitherFronts, SetFailedPivotsAsideInLargeFronts) {
    for_each_way([&] {
        constexpr int side = 7, unknowns = 12, n = side * side * unknowns;
        for (int seed = 0; seed < 8; ++seed) {
            SCOPED_TRACE(seed);
            const bool is_symmetric = seed % 2 == 1;
            MatrixXd A = random_column(Eigen::Index{n} * n, seed).reshaped(n, n);
            const auto is_weak = [&](int i) {
                return seed < 4 ? scramble(i + n * seed) % 3 == 0 : i / 48 % 3 == 0;
            };
            for (int i = 0; i < n; ++i)
                for (int j = 0; j < n; ++j) {
                    const int a = i / unknowns, b = j / unknowns;
                    const bool are_near = std::abs(a / side - b / side) + std::abs(a % side - b % side) <= 1;
                    A(i, j) *= !are_near && seed % 4 < 2 ? 0 : is_weak(i) && is_weak(j) ? 1e-9 : 1;
                    if (a == b && is_weak(std::max(i, j))) A(i, j) *= 1e-4;
                }
            if (is_symmetric) A = MatrixXd(A + A.transpose());
            const Factorised factors = analysed(host_matrix(A), is_symmetric);
            ASSERT_EQ(factors->factorise({}), LuOutcome::factorised);
            expect_solves(factors, A);
            if (is_symmetric && seed < 4) {
                EXPECT_EQ(factors->inertia(), inertia_by_eigenvalues(A));
            }
            const VectorXd b = random_column(n, 1), x = solved_by(factors, b);
            ASSERT_TRUE(factors.refactorise(host_matrix(A)));
            EXPECT_EQ(solved_by(factors, b), x);
        }
    });
}

HostMatrix host_matrix(const Sparse& rows) {
    HostMatrix A;
    for (const auto& row : rows) {
        for (const auto& [j, value] : row) A.column.push_back(j), A.value.push_back(value);
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

TEST(Fronts, GiveTheSameBitsOnAnyThreadsAndInABlock) {
    const HostMatrix A = host_matrix(shifted(laplacian(22, 3), -5.99));
    for (const bool is_symmetric : {false, true}) {
        std::vector<VectorXd> found;
        for (const int threads : {1, 2, 5}) {
            Multifrontal factors(A, threads, is_symmetric);
            ASSERT_EQ(factors.factorise({}), LuOutcome::factorised);
            found.push_back(solved_by(factors, random_column(A.rows(), 1)));
            EXPECT_EQ(found.back(), found.front());

            std::array block{random_column(A.rows(), 2), random_column(A.rows(), 3),
                             random_column(A.rows(), 1)};
            MultiVector<double> vectors;
            for (VectorXd& vector : block) vectors.push_back({vector.data(), std::size_t(A.rows())});
            factors.make_room(3);
            factors.solve(vectors, vectors, false);
            EXPECT_EQ(block.back(), found.front());
        }
    }
}

TEST_P(EitherFronts, TakeNoMoreOfTheDeviceThanTheyForecastInEitherPrecision) {
    const Sparse rows = shifted(laplacian(14, 3), -1);
    const std::vector<double> b = times(rows, known_solution(rows.rows()));
    const Csr<double> A = to_device_matrix(device(), host_matrix(rows));
    for (const bool is_symmetric : {false, true}) {
        double in_double = 0;
        for (const bool is_single : {false, true}) {
            LevelFronts factors(device(), A.view(), is_symmetric);
            if (is_single) factors.use_single_precision();
            const auto before = static_cast<double>(device().bytes_in_use());
            device().reset_peak();
            ASSERT_EQ(factors.factorise({}), LuOutcome::factorised);
            const double taken = static_cast<double>(device().peak_bytes()) - before;
            EXPECT_NEAR(taken / factors.estimate().bytes, 0.95, 0.1);
            EXPECT_EQ(factors.inertia().has_value(), is_symmetric && !is_single);
            if (is_single) {
                EXPECT_LT(taken, 0.75 * in_double);
            }
            in_double = taken;

            Array<double> x = to_device(device(), b);
            factors.solve(x, x, false);
            EXPECT_LT(relative_distance(times(rows, to_host(device(), x)), b), is_single ? 1e-2 : 1e-10);
        }
    }
}

// With no diagonal, and entries that grow towards the end, pivots wait for the root.
TEST_P(EitherFronts, HoldTheRealFillToTheBudget) {
    Sparse arrow(2000);
    for (int i = 0; i < 2000; ++i)
        arrow[i] = {{i, 1e-7}, {std::max(i - 1, 0), 1e-8}, {1999, 1}}, arrow[1999][i] = 1;
    for (int i = 0; i < 2000; ++i) arrow[1999][i] = 1;
    for_each_way([&] {
        const Factorised factors = analysed(host_matrix(arrow), false);
        EXPECT_EQ(factors->factorise({.bytes = 2 * factors->estimate().bytes}), LuOutcome::over_budget);
    });
}

TEST(Symmetry, IsJudgedByEachEntrysOwnRows) {
    const auto is_so = [](const MatrixXd& A) {
        return symmetry_of(Device::cpu(), view_of(host_matrix(A))).of_values;
    };
    EXPECT_TRUE(is_so(MatrixXd{{2, 1e-17}, {-1e-17, 2}}));
    EXPECT_TRUE(is_so(MatrixXd{{2, 1e-17}, {0, 2}}));
    EXPECT_FALSE(is_so(MatrixXd{{1e30, 1}, {0, 2}}));
    EXPECT_FALSE(is_so(MatrixXd{{2, 0}, {1, 2}}));
}

TEST(Symmetry, PairsTheUnknownsThatHaveNoDiagonal) {
    const HostMatrix A = host_matrix(MatrixXd{{1e-3, 0, 100}, {0, 7, 0}, {100, 0, 0}});
    const SymmetricMatching found = symmetrised(match(A), A);
    EXPECT_THAT(found.partners, testing::ElementsAre(2, 1, 0));
    EXPECT_NEAR(found.scale[0] * 100 * found.scale[2], 1, 1e-9);
    EXPECT_NEAR(found.scale[1] * 7 * found.scale[1], 1, 1e-9);
}

}  // namespace
}  // namespace krylith::test
