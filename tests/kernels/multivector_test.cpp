#include <algorithm>

#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/transpose.hpp"
#include "kernels/portable/vectors.hpp"
#include "kernels/sparse_product.hpp"
#include "kernels/triangular.hpp"
#include "tests/kernels/blocks.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using MultiVectors = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, MultiVectors, each_device(), device_name);

struct Shape {
    Index rows, longest, halo;
    Index step = 37;  // between a row's columns
};

template <class T>
Csr<T> banded(const Device& device, Shape shape) {
    std::vector<Index> row_start{0}, column;
    for (Index i = 0; i < shape.rows; ++i) {
        const Index length = i == shape.rows / 2 && shape.longest > 4
                                 ? 30 * shape.longest
                                 : static_cast<Index>(scramble(i) % (shape.longest + 1));
        const Index first = std::max(0, std::min(i, shape.rows - shape.step * length));
        for (Index k = 0; k < length && first + shape.step * k < shape.rows; ++k)
            column.push_back(first + shape.step * k);
        if (shape.halo > 0 && length > 0 && i % 50 == 1) column.back() = shape.rows + i % shape.halo;
        row_start.push_back(static_cast<Index>(column.size()));
    }
    return {to_device(device, row_start), to_device(device, column),
            to_device(device, random_values<T>(column.size(), 1))};
}

template <class T>
void check_block_product(const Device& device, Shape shape, const std::vector<int>& counts,
                         ProductKernel kernel = ProductKernel::own) {
    const Csr<T> A = banded<T>(device, shape);
    SparseProduct<T> product(device, A.view(), shape.rows, shape.halo, kernel);
    const Array<T> weights = to_device(device, random_values<T>(shape.rows, 2));
    for (const bool frozen : {false, true}) {
        if (frozen) {
            product.freeze();
            product.prepare_for_several();
        }
        for (const int count : counts) {
            SCOPED_TRACE(testing::Message() << shape.rows << " rows of up to " << shape.longest << ", "
                                            << count << " vectors, frozen " << frozen);
            RandomBlock<T> x(device, shape.rows, count, 1), halos(device, shape.halo, count, 2);
            std::vector<T> interleaved;
            for (Index j = 0; j < shape.halo; ++j)
                for (int k = 0; k < count; ++k) interleaved.push_back(halos.host(k)[j]);
            const Array<T> halo = to_device(device, interleaved);
            RandomBlock<T> together(device, shape.rows, count, 3), alone(device, shape.rows, count, 3);
            const auto compare = [&](T scale, bool adds, const T* weight) {
                const MultiProductTerms<T> terms{x.all(), together.all(), scale,
                                                 adds ? together.all() : MultiVector<T>(), weight};
                product.interior_all(terms);
                product.boundary_all(terms, halo.data());
                for (int k = 0; k < count; ++k) {
                    const ProductTerms<T> one{x[k].data(), alone[k].data(), scale,
                                              adds ? alone[k].data() : nullptr, weight};
                    product.interior(one);
                    product.boundary(one, halos[k].data());
                }
                EXPECT_TRUE(together == alone);
            };
            compare(-3, true, product.uses_cusparse() ? nullptr : weights.data());
            compare(1, false, nullptr);
        }
    }
}

TEST_P(MultiVectors, ProductsGiveEachVectorItsOwnBits) {
    for (const Shape shape : {Shape{0, 3, 0}, {1, 1, 0}, {777, 9, 0}, {2003, 60, 7, 1}, {5001, 4, 7}}) {
        check_block_product<double>(device(), shape, {1, 2, 5, 8});
        check_block_product<float>(device(), shape, {3, 4, 7});
    }
    for (const Index halo : {0, 7})
        check_block_product<double>(device(), {2003, 60, halo}, {3}, ProductKernel::cusparse);
}

TEST_P(MultiVectors, SoDoProductsOfLargeMatrices) {
    if (!on_gpu()) GTEST_SKIP() << "the CPU has no kernel for large ones";
    for (const Shape shape :
         {Shape{70'001, 70, 5}, {310'001, 4, 5}, {310'001, 12, 5}, {310'001, 12, 0, 9001}}) {
        check_block_product<double>(device(), shape, {2, 4, 7});
        check_block_product<float>(device(), shape, {2, 3, 8});
    }
}

TEST_P(MultiVectors, WeighingAndDividing) {
    const Index rows = 4099;
    const Array<float> weight = to_device(device(), random_values<float>(rows, 1));
    for (const int count : {1, 3, 8}) {
        RandomBlock<double> x(device(), rows, count, 1), back(device(), rows, count, 2);
        RandomBlock<float> y(device(), rows, count, 3);
        weigh_all<float, double, float>(device(), weight, x.all(), y.all());
        divide_all<float, double>(device(), y.all(), 3, back.all());
        for (int k = 0; k < count; ++k) {
            std::vector<double> expected = x.host(k);
            const std::vector<float> w = to_host(device(), weight);
            for (Index i = 0; i < rows; ++i) expected[i] = static_cast<float>(w[i] * expected[i]) / 3.0;
            EXPECT_TRUE(back.host(k) == expected);
        }
    }
}

double dot(const std::vector<double>& x, const std::vector<double>& y) {
    long double sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i) sum += x[i] * y[i];
    return static_cast<double>(sum);
}

TEST_P(MultiVectors, DiagonalBlocksAndTheirTransposes) {
    for (const BlockRows blocks : {BlockRows{0, 300, 1}, {2, 301, 3}, {7, 2, 5}, {4, 0, 3}}) {
        const Array<double> inverse =
            to_device(device(), random_values<double>(std::size_t(blocks.rows) * blocks.size, 1));
        RandomBlock<double> x(device(), blocks.rows, 5, 1), together(device(), blocks.rows, 5, 2),
            alone(device(), blocks.rows, 5, 2);
        for (const bool adds : {true, false}) {
            multiply_blocks_all<double>(device(), blocks, inverse, x.all(), together.all(),
                                        adds ? together.all() : MultiVector<double>());
            for (int k = 0; k < 5; ++k)
                multiply_blocks<double>(device(), blocks, inverse, x[k], alone[k],
                                        adds ? alone[k].data() : nullptr);
            EXPECT_TRUE(together == alone);
        }
        multiply_blocks<double>(device(), blocks, transposed_blocks<double>(device(), blocks, inverse), x[1],
                                alone[1]);
        EXPECT_NEAR(dot(alone.host(0), x.host(1)), dot(x.host(0), alone.host(1)), 1e-12);
    }
}

Csr<double> on_device(const Device& device, const Dense& matrix) {
    std::vector<Index> row_start{0}, column;
    std::vector<double> value;
    for (const auto& row : matrix) {
        for (Index j = 0; j < std::ssize(row); ++j) {
            if (row[j] == 0) continue;
            column.push_back(j);
            value.push_back(row[j]);
        }
        row_start.push_back(static_cast<Index>(column.size()));
    }
    return {to_device(device, row_start), to_device(device, column), to_device(device, value)};
}

// The factors side by side, with one entry in `sparsity` kept.
Dense random_factors(int n, int sparsity) {
    Dense LU(n, std::vector<double>(n));
    for (int i = 0; i < n; ++i)
        for (int j = 0; j < n; ++j)
            if (i == j || scramble(i * n + j) % sparsity == 0)
                LU[i][j] = (i == j ? 2 : 0) + 0.2 * random_number(i, j);
    return LU;
}

// L U x, or its transpose's.
std::vector<double> times_factors(const Dense& LU, std::vector<double> x, bool transposed) {
    const std::size_t n = x.size();
    for (const bool lower : {transposed, !transposed}) {
        std::vector<double> y = lower ? x : std::vector<double>(n);
        for (std::size_t i = 0; i < n; ++i)
            for (std::size_t j = lower ? 0 : i; j < (lower ? i : n); ++j)
                y[transposed ? j : i] += LU[i][j] * x[transposed ? i : j];
        x = y;
    }
    return x;
}

TEST_P(MultiVectors, SubstitutionsAndTheirTransposes) {
    for (const auto& [n, sparsity] : {std::pair{0, 1}, {1, 1}, {600, 150}, {300, 8}}) {
        const Dense LU = random_factors(n, sparsity);
        std::vector<double> pivots(n);
        for (int i = 0; i < n; ++i) pivots[i] = LU[i][i];
        const Csr<double> both = on_device(device(), LU);
        TriangularFactors<double> factors(device(), both.view(), to_device(device(), pivots),
                                          schedule(device(), both.view(), Side::lower));
        for (const bool transposed : {false, true, false}) {
            for (const int count : {2, 3, 8, 5}) {
                RandomBlock<double> b(device(), n, count, 1), together(device(), n, count, 1),
                    alone(device(), n, count, 2);
                factors.make_room(count);
                factors.solve(together.all(), together.all());
                for (int k = 0; k < count; ++k) factors.solve(b[k], alone[k]);
                EXPECT_TRUE(together == alone) << n << " rows, " << count << " vectors";
                EXPECT_THAT(times_factors(LU, together.host(1), transposed),
                            testing::Pointwise(testing::DoubleNear(1e-12), b.host(1)));
            }
            factors = factors.transposed();
        }
    }
}

TEST_P(MultiVectors, TransposesTakeColumnsOfAnyLength) {
    const Index rows = 50'000, columns = 1000;
    for (const bool has_full_column : {false, true}) {
        std::vector<Index> row_start{0}, column;
        for (Index i = 0; i < rows; ++i) {
            if (has_full_column && i % 7 != 0) column.push_back(0);
            if (i % 7 != 0) column.push_back(2 + static_cast<Index>(scramble(i) % (columns - 3)));
            row_start.push_back(static_cast<Index>(column.size()));
        }
        const std::vector<float> value = random_values<float>(column.size(), 1);
        std::vector<std::tuple<Index, Index, float>> expected;
        for (Index i = 0; i < rows; ++i)
            for (Index p = row_start[i]; p < row_start[i + 1]; ++p)
                expected.emplace_back(column[p], i, value[p]);
        std::ranges::sort(expected);
        for (const Device& where : {Device(device()), Device::cpu(2)}) {
            const Csr<float> A{to_device(where, row_start), to_device(where, column),
                               to_device(where, value)};
            const Csr<float> T = transpose(where, A.view(), columns);
            const auto starts = to_host(where, T.row_start), found_columns = to_host(where, T.column);
            const auto found_values = to_host(where, T.value);
            std::vector<std::tuple<Index, Index, float>> found;
            for (Index j = 0; j < columns; ++j)
                for (Index p = starts[j]; p < starts[j + 1]; ++p)
                    found.emplace_back(j, found_columns[p], found_values[p]);
            EXPECT_TRUE(found == expected);
        }
    }
}

}  // namespace
}  // namespace krylith::test
