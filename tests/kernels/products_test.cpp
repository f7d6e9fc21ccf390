#include <algorithm>
#include <cfenv>
#include <map>
#include <numeric>

#include "kernels/matrix_product.hpp"
#include "kernels/sparse_product.hpp"
#include "kernels/work_meter.hpp"
#include "tests/kernels/values.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using Products = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Products, each_device(), device_name);

// Puts the row in global order, where the halo's first four columns come before the rank's own.
void end_row(std::vector<Index>& row_start, std::vector<Index>& column, Index owned) {
    std::ranges::sort(column.begin() + row_start.back(), column.end(), {},
                      [=](Index j) { return j >= owned && j < owned + 4 ? j - owned - 4 : j; });
    row_start.push_back(static_cast<Index>(column.size()));
}

template <class T>
void check_product(const Device& device, Index rows, Index halo, Index typical, Index longest,
                   ProductKernel kernel) {
    SCOPED_TRACE(testing::Message() << rows << " rows, halo " << halo << ", longest " << longest);
    std::vector<Index> row_start{0}, column;
    for (Index i = 0; i < rows; ++i) {
        const auto length = i == rows / 2 ? longest : static_cast<Index>(scramble(i) % (2 * typical + 1));
        for (Index k = 0; k < length; ++k)
            column.push_back(static_cast<Index>(scramble(column.size()) % (rows + halo)));
        end_row(row_start, column, rows);
    }
    const auto value = random_values<T>(column.size(), 1), x = random_values<T>(rows + halo, 2);
    const auto add = random_values<T>(rows, 3);
    std::vector<long double> plain(rows), added(rows);
    for (Index i = 0; i < rows; ++i) {
        for (Index p = row_start[i]; p < row_start[i + 1]; ++p) plain[i] += 1.0L * value[p] * x[column[p]];
        added[i] = add[i] - 2 * plain[i];
    }

    const Csr<T> A{to_device(device, row_start), to_device(device, column), to_device(device, value)};
    const auto owned = to_device(device, std::span(x).first(rows)),
               outside = to_device(device, std::span(x).last(halo));
    const SparseProduct<T> product(device, A.view(), rows, halo, kernel);
    Array<T> y = to_device(device, std::vector<T>(rows, NAN));
    const auto multiply = [&](const ProductTerms<T>& terms) {
        product.interior(terms);
        product.boundary(terms, outside.data());
        return to_host(device, y);
    };
    const double tolerance = 8.0 + std::max(longest, 2 * typical);
    EXPECT_LE(distance<T>(multiply({owned.data(), y.data()}), plain), tolerance);
    copy(device, add, y);
    EXPECT_LE(distance<T>(multiply({owned.data(), y.data(), -2, y.data()}), added), 2 * tolerance);
}

TEST_P(Products, SparseProduct) {
    for (const auto kernel : {ProductKernel::fastest, ProductKernel::own, ProductKernel::cusparse})
        for (const Index halo : {0, 17}) {
            check_product<double>(device(), 0, halo, 3, 0, kernel);
            check_product<double>(device(), 1, halo, 1, 1, kernel);
            check_product<double>(device(), 333, halo, 20, 3000, kernel);
            check_product<double>(device(), 7001, halo, 4, 0, kernel);
            check_product<float>(device(), 1000, halo, 7, 300, kernel);
        }
}

// The first `near_rows` rows reach a little way ahead, and the others anywhere.
void check_packing(const Device& device, Index rows, Index near_rows, Index near) {
    const Index halo = 9;
    std::vector<Index> row_start{0}, column;
    for (Index i = 0; i < rows; ++i) {
        const Index reach = i < near_rows ? near + i / 12 : rows + halo, longest = i % 5000 < 40 ? 200 : 8;
        for (auto k = i % 50 == 0 ? 0 : longest / 2 + scramble(i) % longest; k > 0; --k)
            column.push_back(
                static_cast<Index>(std::min(i, rows + halo - reach) + scramble(column.size()) % reach));
        end_row(row_start, column, rows);
    }
    const Csr<float> A{to_device(device, row_start), to_device(device, column),
                       to_device(device, random_values<float>(column.size(), 1))};
    const Array<float> x = to_device(device, random_values<float>(rows + halo, 2));
    SparseProduct<float> product(device, A.view(), rows, halo, ProductKernel::own);
    const auto multiply = [&] {
        Array<float> y = to_device(device, std::vector<float>(rows, NAN));
        const WorkMeter meter(device);
        product.interior({x.data(), y.data(), 3, x.data()});
        const double bytes = meter.total().bytes;
        product.boundary({x.data(), y.data(), 3, x.data()}, x.data() + rows);
        return std::pair(to_host(device, y), bytes);
    };
    const auto plain = multiply();
    const std::size_t held = device.bytes_in_use();
    product.freeze();
    EXPECT_GT(device.bytes_in_use(), held);
    const auto packed = multiply();
    EXPECT_TRUE(packed.first == plain.first);
    EXPECT_EQ(packed.second < plain.second, device.is_gpu());
}

TEST_P(Products, PackingChangesNoBit) {
    check_packing(device(), 320'007, 240'000, 30'000);
    check_packing(device(), 320'007, 320'007, 38'000);  // every slice within 16 bits
}

// Before and after packing, as a Jacobi sweep. Some rows end in the halo.
template <class T>
void check_against_the_cpu(const Device& device, Index rows, Index longest) {
    SCOPED_TRACE(testing::Message() << rows << " rows of up to " << longest);
    std::vector<Index> row_start{0}, column;
    for (Index i = 0; i < rows; ++i) {
        const auto length = static_cast<Index>(scramble(i) % (longest + 1));
        for (Index k = 0; k < length; ++k) column.push_back(std::min(i, rows - 50 * longest) + 50 * k);
        if (length > 0 && i % 100 == 0) column.back() = rows;
        row_start.push_back(static_cast<Index>(column.size()));
    }
    const auto value = random_values<T>(column.size(), 1), values = random_values<T>(3 * rows + 1, 2);
    const auto sweep = [&](const Device& where, bool packed) {
        const Csr<T> A{to_device(where, row_start), to_device(where, column), to_device(where, value)};
        const Array<T> vectors = to_device(where, values);
        const T *x = vectors.data(), *b = x + rows + 1, *weight = b + rows;
        Array<T> y = to_device(where, std::vector<T>(rows, NAN));
        SparseProduct<T> product(where, A.view(), rows, 1, ProductKernel::own);
        if (packed) product.freeze();
        product.interior({x, y.data(), -1, b, weight});
        product.boundary({x, y.data(), -1, b, weight}, x + rows);
        return to_host(where, y);
    };
    const std::vector<T> expected = sweep(Device::cpu(), false);
    for (const bool packed : {false, true}) EXPECT_TRUE(sweep(device, packed) == expected) << packed;
}

TEST_P(Products, RowsOfEachLengthGiveTheCpusBits) {
    for (const Index longest : {4, 5, 48}) check_against_the_cpu<float>(device(), 300'007, longest);
    check_against_the_cpu<float>(device(), 50'001, 170);
    for (const Index longest : {4, 11}) check_against_the_cpu<double>(device(), 300'007, longest);
}

TEST(CpuProducts, SlicesHoldColumnsJustWithinAndPast16Bits) {
    const Device device = Device::cpu();
    const std::vector<float> x = random_values<float>(70'000, 1), ones(1000, 1);
    std::vector<Index> row_start(ones.size() + 1), column(ones.size(), 7);
    std::iota(row_start.begin(), row_start.end(), 0);
    for (const Index span : {65'535, 65'536}) {
        column.back() = 7 + span;
        SparseProduct<float> product(device, {1000, 1000, row_start.data(), column.data(), ones.data()},
                                     70'000, 0);
        product.freeze();
        std::vector<float> y(ones.size());
        product.interior({x.data(), y.data()});
        EXPECT_EQ(y.back(), x[column.back()]);
    }
}

TEST(CpuProducts, AProductPast32BitsIsRefusedBeforeItTakesMemory) {
    const TestDevice device(Device::cpu());
    std::vector<Index> rising(700'001);
    std::iota(rising.begin(), rising.end(), 0);
    const std::vector<Index> zeros(rising.size()), one_row{0, longest_product_row};
    const std::vector<float> ones(rising.size(), 1);
    const CsrView<float> column{700'000, 700'000, rising.data(), zeros.data(), ones.data()},
        row{1, longest_product_row, one_row.data(), rising.data(), ones.data()};
    device.limit_memory(1 << 24);
    EXPECT_THAT([&] { cpu::matrix_product(device, column, row, longest_product_row); },
                testing::ThrowsMessage<DeviceError>(testing::HasSubstr("32-bit")));
}

TEST(CpuProducts, ThreadsShareTheWork) {
    check_product<double>(Device::cpu(3), 7001, 5, 4, 0, ProductKernel::own);
    check_packing(Device::cpu(3), 20'003, 20'003, 100);
}

using Rows = std::vector<std::map<Index, double>>;

Csr<double> on(const Device& device, const Rows& rows) {
    std::vector<Index> row_start{0}, column;
    std::vector<double> value;
    for (const auto& row : rows) {
        for (const auto& [j, a] : row) column.push_back(j), value.push_back(a);
        row_start.push_back(static_cast<Index>(column.size()));
    }
    return {to_device(device, row_start), to_device(device, column), to_device(device, value)};
}

// Whole values from -1 to 1, so that sums are exact, and many cancel or are minus zero.
Rows with_hubs(Index rows, Index hub_length) {
    Rows A(rows);
    for (Index i = 0; i < rows; ++i)
        for (Index k = 0; k < (i % 997 == 500 ? hub_length : i % 4); ++k)
            A[i][(i + k * (1 + i % 2)) % rows] = static_cast<int>(scramble(i + k) % 3) - 1;
    return A;
}

void check_square(const Device& device, const Rows& A) {
    Rows expected(A.size());
    for (std::size_t i = 0; i < A.size(); ++i)
        for (const auto& [k, a] : A[i])
            for (const auto& [j, b] : A[k]) expected[i][j] += a * b;
    const Csr<double> factor = on(device, A), square = on(device, expected);
    Array<Index> offsets;
    for (int time = 0; time < 2; ++time) {
        const Csr<double> found = matrix_product(device, factor.view(), factor.view(), factor.rows(), offsets)
                                      .value_or(Csr<double>{});
        EXPECT_TRUE(to_host(device, found.row_start) == to_host(device, square.row_start));
        EXPECT_TRUE(to_host(device, found.column) == to_host(device, square.column));
        EXPECT_TRUE(to_host(device, found.value) == to_host(device, square.value));
    }
}

TEST_P(Products, AProductOfMatricesHasEveryEntryOnce) {
    for (const Index rows : {0, 1, 100, 20'000})
        for (const Index hub_length : {0, 1200}) check_square(device(), with_hubs(rows, hub_length));
}

TEST(CpuProducts, AProductOfMatricesMindsNeitherThreadsNorRounding) {
    for (const Index hub_length : {0, 1200}) check_square(Device::cpu(3), with_hubs(20'000, hub_length));
    std::fesetround(FE_DOWNWARD);
    check_square(Device::cpu(), with_hubs(5000, 0));
    EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
    std::fesetround(FE_TONEAREST);
}

TEST_P(Products, AProductWithTooLongARowIsRefused) {
    const Csr<double> A = on(device(), with_hubs(20'000, longest_product_row + 1));
    Array<Index> offsets;
    EXPECT_FALSE(matrix_product(device(), A.view(), A.view(), A.rows(), offsets));
}

}  // namespace
}  // namespace krylith::test
