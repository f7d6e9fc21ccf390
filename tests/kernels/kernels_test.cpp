#include <cmath>
#include <limits>
#include <set>

#include "kernels/basis.hpp"
#include "kernels/dense_product.hpp"
#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/columns.hpp"
#include "kernels/portable/hash.hpp"
#include "kernels/portable/indices.hpp"
#include "kernels/portable/nodes.hpp"
#include "kernels/portable/residual.hpp"
#include "kernels/portable/survey.hpp"
#include "kernels/portable/vectors.hpp"
#include "kernels/scan.hpp"
#include "tests/kernels/values.hpp"
#include "tests/support/support.hpp"

// Each kernel against a plain loop in long double, on both back ends and in both precisions.
namespace krylith::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

using Kernels = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Kernels, each_device(), device_name);

TEST_P(Kernels, TakeGlobalNumbersPast32Bits) {
    const GlobalIndex first = (GlobalIndex{5} << 32) + 2, total = first + 100;
    const std::vector<GlobalIndex> given{3, first + 1, first + 2, first + 2, total};  // from 1
    Csr<double, GlobalIndex> A{to_device(device(), std::vector<Index>{0, 3, 5}),
                               Array<GlobalIndex>(device(), 5),
                               to_device(device(), std::vector<double>{1, 2, 3, 0, 5})};
    EXPECT_FALSE(
        (rebase<GlobalIndex, GlobalIndex>(device(), to_device(device(), given), 1, total, A.column)));
    const MatrixSurvey survey = survey_matrix(device(), A.view(), first, total);
    EXPECT_FALSE(survey.column_out_of_range || survey.unsorted);
    EXPECT_EQ(survey.zero_diagonal.first, first + 1);

    const std::vector<GlobalIndex> halo = halo_columns(device(), A.view(), first, first + 2);
    ASSERT_EQ(halo, (std::vector<GlobalIndex>{2, total - 1}));
    const Array<GlobalIndex> halo_there = to_device(device(), halo);
    Array<Index> local(device(), 5);
    number_locally<GlobalIndex>(device(), A.column, first, first + 2, halo_there, local);
    EXPECT_EQ(to_host(device(), local), (std::vector<Index>{2, 0, 1, 1, 3}));

    const CsrView<double> numbered{2, 5, A.row_start.data(), local.data(), A.value.data()};
    const auto nodes = sum_blocks(device(), numbered, {first, halo_there.data(), 2}, 2);
    EXPECT_EQ(to_host(device(), nodes.column), (std::vector<GlobalIndex>{1, first / 2, total / 2 - 1}));
    EXPECT_EQ(to_host(device(), nodes.value), (std::vector<double>{1, 5, 5}));
}

TEST_P(Kernels, ListEachOfManyHaloColumnsOnce) {
    constexpr Index rows = 6000;
    std::vector<Index> row_start{0};
    std::vector<GlobalIndex> column;
    std::set<GlobalIndex> outside;
    for (Index i = 0; i < rows; ++i) {
        const auto below = static_cast<GlobalIndex>(scramble(i) % 1000), above = (below + 1) << 33;
        column.insert(column.end(), {below, 1000 + i, above});
        outside.insert({below, above});
        row_start.push_back(3 * (i + 1));
    }
    const Csr<double, GlobalIndex> A{to_device(device(), row_start), to_device(device(), column)};
    EXPECT_THAT(halo_columns(device(), A.view(), 1000, 1000 + rows), testing::ElementsAreArray(outside));
}

TEST_P(Kernels, ColumnsMayFallOnlyFromOneRowToTheNext) {
    const auto rise = [&](const std::vector<Index>& row_start, const std::vector<Index>& column) {
        const Csr<double> A{to_device(device(), row_start), to_device(device(), column)};
        return has_rising_columns(device(), A.view());
    };
    EXPECT_TRUE(rise({0, 0}, {}));
    EXPECT_TRUE(rise({0, 0, 2, 2, 2, 4, 5, 5}, {1, 3, 3, 4, 0}));
    EXPECT_FALSE(rise({0, 0, 2, 2, 2, 4, 5, 5}, {1, 3, 3, 3, 0}));
    EXPECT_FALSE(rise({0, 2, 2, 2, 4}, {1, 3, 2, 0}));
    EXPECT_FALSE(rise({0, 2}, {1, 0}));
}

template <class T>
void check_basis(const Device& device, Index rows, int j) {
    SCOPED_TRACE(testing::Message() << rows << " rows, step " << j);
    Basis<T> basis(device, rows, j + 3);
    std::vector<std::vector<T>> v;
    for (int i = 0; i < j + 2; ++i) copy(device, v.emplace_back(random_values<T>(rows, i)), basis[i]);
    const auto c = random_values<double>(2 * j + 3, 999);

    std::vector<long double> dots(2 * j + 4), sum(rows), w(v[j].begin(), v[j].end()),
        u(v[j + 1].begin(), v[j + 1].end());
    for (Index r = 0; r < rows; ++r) {
        for (std::size_t i = 0; i < v.size(); ++i) {
            dots[2 * i] += 1.0L * v[i][r] * v[j][r];
            dots[2 * i + 1] += 1.0L * v[i][r] * v[j + 1][r];
            sum[r] += 1.0L * c[i] * v[i][r];
            if (i + 2 >= v.size()) continue;
            w[r] -= 1.0L * c[2 * i] * v[i][r];
            u[r] -= 1.0L * c[2 * i + 1] * v[i][r];
        }
        w[r] *= c[c.size() - 3];
        u[r] = (u[r] - c[c.size() - 2] * w[r]) * c.back();
    }

    Array<double> sums(device, dots.size());
    basis.dots(j, sums.data());
    const auto first_sums = to_host(device, sums);
    EXPECT_LE(distance<T>(first_sums, dots), 4.0 * rows);
    basis.dots(j, sums.data());
    EXPECT_EQ(to_host(device, sums), first_sums);

    const auto coefficients = to_device(device, c);
    basis.combine(j + 2, coefficients.data(), basis[j + 2]);
    EXPECT_LE(distance<T>(to_host(device, basis[j + 2]), sum), 4.0 + j);

    const auto stop = to_device(device, std::vector{1, 0});
    basis.update(j, coefficients.data(), stop.data());
    EXPECT_EQ(to_host(device, basis[j]), v[j]);
    basis.update(j, coefficients.data(), stop.data() + 1);
    EXPECT_LE(distance<T>(to_host(device, basis[j]), w), 4.0 + j);
    EXPECT_LE(distance<T>(to_host(device, basis[j + 1]), u), 4.0 + j);
}

TEST_P(Kernels, DotsUpdateAndCombine) {
    for (const auto& [rows, j] : {std::pair{0, 2}, {1, 0}, {257, 1}, {1023, 150}, {10001, 29}, {300001, 3}}) {
        check_basis<double>(device(), rows, j);
        check_basis<float>(device(), rows, j);
    }
}

TEST(CpuKernels, ThreadsShareTheWork) {
    const Device threads = Device::cpu(3);
    check_basis<double>(threads, 10001, 6);
    const auto values = random_values<double>(200001, 1);
    EXPECT_EQ(to_host(threads, values), values);
    EXPECT_NEAR(norm<double>(threads, values).value(), norm<double>(Device::cpu(), values).value(), 1e-10);
}

TEST_P(Kernels, ABasisMayHoldOverTwoBillionValues) {
    constexpr Index rows = 1 << 20;
    constexpr int j = 2100;
    if (device().bytes_available() < 2.0 * sizeof(float) * rows * j) GTEST_SKIP() << "too little memory";
    Basis<float> basis(device(), rows, j + 2);
    EXPECT_GT(basis[j].data() - basis[0].data(), std::ptrdiff_t{1} << 31);
    // The CPU is spared touching all 8 GB; its kernels address vectors as operator[] does.
    if (!on_gpu()) return;
    for (int i = 0; i < j; ++i) set_zero(device(), basis[i]);
    copy(device(), std::vector<float>(rows, 2), basis[j]);
    copy(device(), std::vector<float>(rows, 3), basis[j + 1]);
    Array<double> sums(device(), 2 * j + 4);
    basis.dots(j, sums.data());
    EXPECT_THAT(to_host(device(), std::span<double>(sums).last(5)),
                ElementsAre(0, 4 * rows, 6 * rows, 6 * rows, 9 * rows));
}

TEST_P(Kernels, NormsNeitherOverflowNorVanish) {
    for (const double scale : {1e-310, 1e-200, 1.0, 1e200}) {
        const Norm found =
            norm<double>(device(), to_device(device(), std::vector{3 * scale, 0.0, -4 * scale}));
        EXPECT_NEAR(found.value() / scale, 5, 1e-12);
        EXPECT_EQ(found.largest.value, 4 * scale);
    }
    EXPECT_TRUE(std::isnan(norm<double>(device(), to_device(device(), std::vector<double>{1, NAN})).value()));
}

TEST_P(Kernels, TheResidualSeesThroughCancellation) {
    // In plain arithmetic 1e17 + 1 - 1e17 is 0, which would match b.
    const Csr<double> A{to_device(device(), std::vector{0, 3}), to_device(device(), std::vector{0, 1, 2}),
                        to_device(device(), std::vector{1.0, 1.0, -1.0})};
    const auto x = to_device(device(), std::vector{1e17, 1.0, 1e17});
    const auto b = zeros<double>(device(), 1);
    Array<double> r(device(), 1);
    const ResidualSize size =
        measure_residual(device(), A.view(), {x.data(), nullptr, 3}, 1e17, b.data(), r.data());
    EXPECT_THAT(to_host(device(), r), ElementsAre(-1));
    EXPECT_EQ(size.norm.value(), 1);
    EXPECT_DOUBLE_EQ(size.backward_error.value, 1 / (2e17 + 3e14));
}

TEST_P(Kernels, ResidualsMeasuredTogetherHaveTheirOwnBits) {
    constexpr Index n = 5000;
    std::vector<Index> row_start{0}, column;
    for (Index i = 0; i < n; ++i) {
        const Index length = i == 77 ? 2000 : static_cast<Index>(scramble(i) % 6);
        for (Index k = 0; k < length; ++k) column.push_back((i + 2 * k) % n);
        row_start.push_back(static_cast<Index>(column.size()));
    }
    const Csr<double> A{to_device(device(), row_start), to_device(device(), column),
                        to_device(device(), random_values<double>(column.size(), 1))};
    const Array<double> weights = sequence(device(), n, 1, 0.5);
    std::vector<Array<double>> x, b, r;
    std::vector<ResidualTerms> terms;
    for (const double divisor : {1.0, 1e-200, 3.0, 1e200, 7.0}) {
        for (auto* vectors : {&x, &b, &r}) {
            Array<double>& made =
                vectors->emplace_back(to_device(device(), random_values<double>(n, x.size() + b.size())));
            divide<double, double>(device(), made, divisor, made);
        }
        terms.push_back(
            {x.back().data(), largest_size(device(), x.back()), b.back().data(), r.back().data()});
    }
    for (const bool in_units : {false, true}) {
        for (ResidualTerms& one : terms)
            if (in_units) one.in_units = {weights.data(), 1e3 * one.x_largest};
        const std::vector<ResidualSize> together = measure_residuals(device(), A.view(), terms);
        for (std::size_t k = 0; k < terms.size(); ++k) {
            Array<double> own(device(), n);
            const ResidualSize alone =
                measure_residual(device(), A.view(), {terms[k].x, nullptr, n}, terms[k].x_largest, terms[k].b,
                                 own.data(), nullptr, terms[k].in_units);
            EXPECT_EQ(to_host(device(), r[k]), to_host(device(), own));
            EXPECT_EQ(together[k].norm.value(), alone.norm.value());
            EXPECT_EQ(together[k].backward_error.value, alone.backward_error.value);
        }
    }
}

TEST_P(Kernels, TheLargestSizeTakesWeightsAndNotesNaN) {
    const auto largest = [](const std::vector<double>& x, const std::vector<double>& weights = {}) {
        return largest_size(device(), to_device(device(), x), to_device(device(), weights));
    };
    EXPECT_EQ(largest({}), 0);
    EXPECT_EQ(largest({1, -3, 2}), 3);
    EXPECT_EQ(largest({1, -3, 2}, {8, 1, 1}), 8);
    EXPECT_EQ(largest({1, -NAN, 2}), INFINITY);
}

TEST_P(Kernels, BlocksAreInvertedWithPivoting) {
    // [0 2; 4 1], then a singular [1 2; 1 2].
    const Csr<double> A{to_device(device(), std::vector{0, 1, 3, 5, 7}),
                        to_device(device(), std::vector{1, 0, 1, 2, 3, 2, 3}),
                        to_device(device(), std::vector<double>{2, 4, 1, 1, 2, 1, 2})};
    const BlockRows blocks{10, 4, 2};
    Array<double> inverse(device(), 8), y(device(), 4);
    const Occurrences singular =
        invert_diagonal_blocks<double>(device(), A.view(), blocks, Damping::none, inverse);
    multiply_blocks<double>(device(), blocks, inverse, to_device(device(), std::vector<double>{6, 11, 5, 8}),
                            y);
    EXPECT_THAT(to_host(device(), y), Pointwise(DoubleNear(1e-15), {2, 3, 5, 4}));
    EXPECT_EQ(singular.count, 1);
    EXPECT_EQ(singular.first, 12);
}

TEST_P(Kernels, CountsBecomeOffsets) {
    auto counts = to_device(device(), std::vector{2, 0, 3, -7});
    EXPECT_EQ(counts_to_offsets(device(), counts), 5);
    EXPECT_THAT(to_host(device(), counts), ElementsAre(0, 2, 2, 5));
    auto too_many = to_device(device(), std::vector{INT32_MAX, INT32_MAX, 0});
    EXPECT_THROW(counts_to_offsets(device(), too_many), DeviceError);
}

TEST_P(Kernels, DenseProduct) {
    constexpr std::size_t n = 2 * std::size_t{dense_tile};
    const auto A = random_values<double>(n * n, 1), B = random_values<double>(n * n, 2);
    std::vector<long double> expected(n * n);
    for (std::size_t i = 0; i < n * n; ++i)
        for (std::size_t k = 0; k < n; ++k) expected[i] += 1.0L * A[i / n * n + k] * B[k * n + i % n];
    Array<double> C(device(), n * n);
    dense_product(device(), n, to_device(device(), A).data(), to_device(device(), B).data(), C.data());
    EXPECT_LE(distance<double>(to_host(device(), C), expected), n);
}

}  // namespace
}  // namespace krylith::test
