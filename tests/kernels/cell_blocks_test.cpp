#include "kernels/portable/block_diagonal.hpp"
#include "kernels/portable/ilu0.hpp"
#include "tests/kernels/values.hpp"
#include "tests/support/support.hpp"

// The set-up of block Jacobi and ILU(0) on cells of many unknowns.
namespace krylith::test {
namespace {

using CellBlocks = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, CellBlocks, each_device(), device_name);

// The entries that are not zero.
template <class T, class Entry>
Csr<T> matrix_from(const Device& device, Index rows, const Entry& entry) {
    std::vector<Index> start(rows + std::size_t{1}), column;
    std::vector<T> value;
    for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < rows; ++j) {
            if (entry(i, j) == 0) continue;
            column.push_back(j);
            value.push_back(static_cast<T>(entry(i, j)));
        }
        start[i + 1] = static_cast<Index>(column.size());
    }
    return {to_device(device, start), to_device(device, column), to_device(device, value)};
}

double cell_noise(Index i, Index j) { return static_cast<float>(random_number(i + 1, j)); }

// By rows. Elimination on [a I], with the largest pivot of each column.
template <class Entry>
std::vector<long double> plain_inverse(Index begin, Index size, const Entry& entry) {
    std::vector a(size, std::vector<long double>(2 * std::size_t(size)));
    for (Index r = 0; r < size; ++r) {
        for (Index c = 0; c < size; ++c) a[r][c] = entry(begin + r, begin + c);
        a[r][size + r] = 1;
    }
    for (Index k = 0; k < size; ++k) {
        for (Index r = k + 1; r < size; ++r)
            if (std::abs(a[r][k]) > std::abs(a[k][k])) std::swap(a[r], a[k]);
        for (Index c = 2 * size - 1; c >= k; --c) a[k][c] /= a[k][k];
        for (Index r = 0; r < size; ++r)
            for (Index c = 2 * size - 1; r != k && c >= k; --c) a[r][c] -= a[r][k] * a[k][c];
    }
    std::vector<long double> inverse;
    for (const auto& row : a) inverse.insert(inverse.end(), row.begin() + size, row.end());
    return inverse;
}

template <class T>
std::vector<T> stored_block(const std::vector<T>& inverse, BlockRows blocks, Index k) {
    const std::size_t begin = blocks.begin(k), size = blocks.end(k) - begin;
    std::vector<T> block(size * size);
    for (std::size_t i = 0; i < block.size(); ++i)
        block[i] =
            inverse[blocks.position(static_cast<Index>(begin + i / size), static_cast<Index>(i % size))];
    return block;
}

// On both sides of each change of method.
constexpr std::array cell_sizes{3, 11, 12, 32, 33, 54, 64, 65, 109, 110, 200};

template <class T>
void expect_plain_inverses(const Device& device, int size, Damping damping) {
    const BlockRows blocks{size + 1, 3 * size - 2, size};  // the first and the last are cut short
    const auto block_of = [&](Index i) { return (i + 1) / size; };
    const auto entry = [&](Index i, Index j) {
        if (block_of(i) != block_of(j)) return std::abs(i - j) == size ? 8.0 * size : 0;
        const Index begin = blocks.begin(block_of(i)), count = blocks.end(block_of(i)) - begin;
        if (j - begin == (i - begin + 1) % count) return 1.0 * size;  // so that rows must be exchanged
        return (i + j) % 3 == 0 ? 0 : cell_noise(i, j);
    };
    const auto damped_entry = [&](Index i, Index j) {
        if (i != j || damping == Damping::none) return entry(i, j);
        const double outside = 8.0 * size * ((i >= size ? 1 : 0) + (i + size < blocks.rows ? 1 : 0));
        return 5 * (std::abs(entry(i, i)) + outside) / 8;
    };
    const Csr<T> A = matrix_from<T>(device, blocks.rows, entry);
    Array<T> inverse(device, std::size_t(blocks.rows) * size);
    EXPECT_FALSE(invert_diagonal_blocks<T>(device, A.view(), blocks, damping, inverse));
    const std::vector<T> found = to_host(device, inverse);
    for (Index k = 0; k < blocks.count(); ++k) {
        const auto expected = plain_inverse(blocks.begin(k), blocks.end(k) - blocks.begin(k), damped_entry);
        EXPECT_LE(distance<T>(stored_block(found, blocks, k), expected), 4) << size << ", block " << k;
    }
}

TEST_P(CellBlocks, MatchAPlainInverse) {
    for (const int size : cell_sizes) {
        expect_plain_inverses<double>(device(), size, Damping::none);
        expect_plain_inverses<float>(device(), size, Damping::l1);
    }
}

TEST_P(CellBlocks, FallBackToTheirDiagonalIfSingularOrNotFinite) {
    for (const int size : cell_sizes) {
        // A sound block; then ones with a zero row, two equal rows, a NaN and an infinity.
        const auto entry = [&](Index i, Index j) -> double {
            const Index block = i / size, r = i % size, c = j % size;
            if (block != j / size || (block == 1 && r == size - 1)) return 0;
            if (block == 2 && r >= size - 2) return c >= size - 2 ? 4 : 0;
            if (block > 2 && r == size - 1 && c == 1) return block == 3 ? NAN : INFINITY;
            return r == c ? 4 : cell_noise(i, j) / size;
        };
        const BlockRows blocks{size, 5 * size, size};
        const Csr<double> A = matrix_from<double>(device(), blocks.rows, entry);
        Array<double> inverse(device(), std::size_t(blocks.rows) * size);
        const Occurrences singular =
            invert_diagonal_blocks<double>(device(), A.view(), blocks, Damping::none, inverse);
        EXPECT_EQ(singular.count, 4) << size;
        EXPECT_EQ(singular.first, 2 * size);
        const std::vector<double> found = to_host(device(), inverse);
        for (Index k = 1; k < 5; ++k) {
            std::vector<long double> expected(std::size_t(size) * size);
            for (std::size_t i = 0; i < expected.size(); i += size + 1) expected[i] = 0.25;
            if (k == 1) expected.back() = 1;
            EXPECT_EQ(distance<double>(stored_block(found, blocks, k), expected), 0)
                << size << ", block " << k;
        }
    }
}

TEST_P(CellBlocks, HaveTheSameInversesAsOnOneThread) {
    const BlockRows blocks{0, 54 * 80, 54};
    const auto inverted = [&](const Device& on) {
        const Csr<double> A = matrix_from<double>(
            on, blocks.rows, [](Index i, Index j) { return i / 54 == j / 54 ? cell_noise(i, j) : 0; });
        Array<double> inverse(on, std::size_t(blocks.rows) * blocks.size);
        EXPECT_FALSE(invert_diagonal_blocks<double>(on, A.view(), blocks, Damping::none, inverse));
        return to_host(on, inverse);
    };
    EXPECT_TRUE(inverted(device().is_gpu() ? Device(device()) : Device::cpu(2)) == inverted(Device::cpu(1)));
}

TEST_P(CellBlocks, HaveTheTextbookIlu0) {
    for (const int size : {20, 54, 100}) {  // a GPU gives the longer rows to warps
        const Index rows = 6 * size;
        const auto entry = [&](Index i, Index j) {
            const bool in_cell = i / size == j / size && (i + 2 * j) % 7 != 0;
            const bool is_coupled = in_cell || std::abs(i - j) == size || i == rows - 1 || j == 0;
            return i == j ? 2 : is_coupled ? cell_noise(i, j) / size : 0;
        };
        std::vector a(rows, std::vector<long double>(rows));
        const std::vector<double> b = random_values<double>(rows, 1);
        std::vector<long double> expected(b.begin(), b.end());
        for (Index i = 0; i < rows; ++i) {
            for (Index j = 0; j < rows; ++j) a[i][j] = entry(i, j);
            for (Index k = 0; k < i; ++k) {
                if (a[i][k] == 0) continue;
                a[i][k] /= a[k][k];
                for (Index j = k + 1; j < rows; ++j) a[i][j] -= a[i][j] == 0 ? 0 : a[i][k] * a[k][j];
                expected[i] -= a[i][k] * expected[k];
            }
        }
        for (Index i = rows - 1; i >= 0; --i) {
            for (Index j = i + 1; j < rows; ++j) expected[i] -= a[i][j] * expected[j];
            expected[i] /= a[i][i];
        }
        const Csr<double> A = matrix_from<double>(device(), rows, entry);
        Array<double> given = to_device(device(), b), x(device(), rows);
        factor_ilu0<double>(device(), A.view(), 1e-10).solve(given, x);
        EXPECT_LE(distance<double>(to_host(device(), x), expected), 50) << size;
    }
}

}  // namespace
}  // namespace krylith::test
