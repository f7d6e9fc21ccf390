#include <Eigen/Dense>

#include "kernels/portable/hash.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/direct/exact_factor.hpp"
#include "solver/precond/direct/level_fronts.hpp"
#include "solver/precond/direct/multifrontal.hpp"
#include "tests/support/support.hpp"

// Each kind of exact factors on complex matrices, with no refinement to hide a fault.
namespace krylith::test {
namespace {

using ComplexFactors = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, ComplexFactors, each_device(), device_name);

// A third of the unknowns have next to no diagonal, so pivots are paired, exchanged and delayed.
Eigen::MatrixXcd complex_band(int n, int reach, std::uint64_t seed, bool is_symmetric) {
    const Eigen::MatrixXcd A = Eigen::MatrixXcd::NullaryExpr(n, n, [&](Eigen::Index i, Eigen::Index j) {
        const double size = std::abs(i - j) > reach && j != n - 1 ? 0
                            : i == j && n > 1 && i % 3 == 0       ? 1e-9
                                                                  : 1;
        return size * std::complex(random_number(seed, i * n + j), random_number(seed + 1, i * n + j));
    });
    return is_symmetric ? Eigen::MatrixXcd(A + A.transpose()) : A;
}

struct HeldComplex {
    HeldComplex(const Device& device, const Eigen::MatrixXcd& A) {
        for (Index i = 0; i < A.rows(); ++i) {
            for (Index j = 0; j < A.cols(); ++j) {
                if (A(i, j) == 0.0) continue;
                host.column.push_back(j);
                host.value.push_back(std::abs(A(i, j)));
                host.complex_value.emplace_back(A(i, j).real(), A(i, j).imag());
            }
            host.row_start.push_back(static_cast<Index>(host.column.size()));
        }
        moduli = to_device_matrix(device, host);
        entries = to_device(device, host.complex_value);
    }
    WholeView view() const { return {moduli.view(), entries.data()}; }

    HostMatrix host;
    Csr<double> moduli;
    Array<Complex> entries;
};

void expect_inverse(const Device& device, Factors& factors, const Eigen::MatrixXcd& A) {
    const Device holder = factors.is_on_device() ? device : Device::cpu();
    const Eigen::VectorXcd b = Eigen::VectorXcd::LinSpaced(A.rows(), {1, -2}, {3, 1});
    for (const bool transposed : {false, true}) {
        Eigen::VectorXcd x = b;
        const std::span pairs(reinterpret_cast<double*>(x.data()), 2 * x.size());
        Array<double> held = to_device(holder, pairs);
        factors.solve(held, held, transposed);
        copy(holder, held, pairs);
        holder.wait();
        EXPECT_LT(((transposed ? Eigen::MatrixXcd(A.transpose()) : A) * x - b).norm(),
                  1e-11 * A.norm() * x.norm())
            << transposed;
    }
}

TEST_P(ComplexFactors, SolveAndTakeNewValues) {
    // Only a GPU is quick enough for a front that takes its largest tiles.
    for (const auto& [n, reach] :
         {std::pair{1, 0}, {7, 2}, {150, 4}, {400, 45}, {on_gpu() ? 1101 : 290, 1101}})
        for (const bool is_symmetric : {false, true}) {
            const Eigen::MatrixXcd A = complex_band(n, reach, n, is_symmetric),
                                   next = std::complex(0.6, 0.9) * A;
            const HeldComplex given(device(), A), given_next(device(), next);
            std::vector<std::unique_ptr<Factors>> kinds;
            kinds.push_back(std::make_unique<LevelFronts>(device(), given.view(), is_symmetric));
            kinds.push_back(std::make_unique<Multifrontal<Complex>>(given.host, 2, is_symmetric));
            if (n < 1000)
                kinds.push_back(std::make_unique<ExactFactor<Complex>>(device(), given.view(), true));
            for (int kind = 0; const std::unique_ptr<Factors>& factors : kinds) {
                SCOPED_TRACE(testing::Message()
                             << "size " << n << ", symmetric " << is_symmetric << ", kind " << kind++);
                ASSERT_EQ(factors->factorise({}), LuOutcome::factorised);
                expect_inverse(device(), *factors, A);
                ASSERT_TRUE(factors->refactorise(device(), given_next.view()));
                expect_inverse(device(), *factors, next);
            }
        }
}

TEST_P(ComplexFactors, OfASymmetricMatrixRefuseAHermitianOne) {
    const Eigen::MatrixXcd A = complex_band(30, 3, 1, false);
    const HeldComplex symmetric(device(), A + A.transpose()), hermitian(device(), A + A.adjoint());
    LevelFronts factors(device(), symmetric.view(), true);
    ASSERT_EQ(factors.factorise({}), LuOutcome::factorised);
    EXPECT_FALSE(factors.refactorise(device(), hermitian.view()));
}

}  // namespace
}  // namespace krylith::test
