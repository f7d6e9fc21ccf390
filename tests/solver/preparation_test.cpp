#include "solver/prepare/preparation.hpp"

#include "kernels/portable/hash.hpp"
#include "solver/matrix/transfer.hpp"
#include "tests/solver/sparse.hpp"

namespace krylith::test {
namespace {

using Preparation = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, Preparation, each_device(), device_name);

Csr<double> whole_on(const Device& device, const Sparse& matrix) {
    HostMatrix A;
    for (const auto& row : matrix) {
        for (const auto& [j, value] : row) {
            A.column.push_back(j);
            A.value.push_back(value);
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return to_device_matrix(device, A);
}

// In wild units, with a full last row and column, and no diagonal in every third row.
Sparse bordered_saddle(int rows, int seed) {
    Sparse A(rows);
    const auto unit = [&](int i) { return std::pow(10, 3 * random_number(seed, i)); };
    for (int i = 0; i < rows; ++i)
        for (const int j : {i, (i + 1) % rows, static_cast<int>(scramble(seed + i) % rows), rows - 1})
            if (j != i || i % 3 != 0) A[i][j] = A[j][i] = (2 + random_number(i, j)) * unit(i) * unit(j);
    return A;
}

TEST_P(Preparation, FindsAnyOneEntryThatBreaksSymmetry) {
    constexpr int n = 5000;
    const Sparse symmetric = bordered_saddle(n, 1);
    const auto found_in = [&](const Sparse& A) {
        return symmetry_of(device(), whole_on(device(), A).view());
    };
    EXPECT_TRUE(found_in(symmetric).of_values);
    EXPECT_EQ(found_in(symmetric).of_pattern, 1);
    const double entries = whole_on(device(), symmetric).entries();
    for (const auto& [i, j] : {std::pair{7, 8}, {8, 7}, {3000, n - 1}, {n - 1, 3000}}) {
        Sparse A = symmetric;
        A[i][j] *= 2;
        EXPECT_FALSE(found_in(A).of_values);
        EXPECT_EQ(found_in(A).of_pattern, 1);
        A[i][j] = 0;
        EXPECT_DOUBLE_EQ(found_in(A).of_pattern, 1 - 1 / (entries - 1));
        A[i].erase(j);
        EXPECT_FALSE(found_in(A).of_values);
        EXPECT_DOUBLE_EQ(found_in(A).of_pattern, 1 - 1 / (entries - 1));
        A[j][i] = 1e-30;
        EXPECT_TRUE(found_in(A).of_values);
    }
}

TEST_P(Preparation, BringsTheLargestEntryOfEachRowAndColumnNearOne) {
    for (const bool is_symmetric : {true, false}) {
        Sparse A = bordered_saddle(5000, 2);
        for (int i = 0; i < A.rows() && !is_symmetric; i += 2)
            for (auto& [j, value] : A[i]) value *= 1e9;
        const Scales scales = equilibrating_scales(device(), whole_on(device(), A).view(), is_symmetric);
        const std::vector<double> left = to_host(device(), scales.of_rows),
                                  right = to_host(device(), scales.of_columns);
        std::vector<double> largest(2 * A.size());
        for (int i = 0; i < A.rows(); ++i)
            for (const auto& [j, value] : A[i])
                for (const int k : {i, A.rows() + j})
                    largest[k] = std::max(largest[k], left[i] * value * right[j]);
        EXPECT_GT(std::ranges::min(largest), 0.5);
        EXPECT_LT(std::ranges::max(largest), 1.001);
        EXPECT_EQ(left == right, is_symmetric);
    }
}

TEST_P(Preparation, GivesEachWeakDiagonalItsStrongestFreeNeighbour) {
    Sparse A(5);
    A[0] = {{2, 0.5}, {3, 1}};
    A[1] = {{1, 1e-3}, {2, 0.3}, {3, 1}};
    A[2] = {{0, 0.5}, {1, 0.3}, {2, 1}};
    A[3] = {{0, 1}, {1, 1}, {3, 1}, {4, 1}};
    A[4] = {{3, 1}};
    EXPECT_THAT(
        greedy_partners(device(), whole_on(device(), A).view(), to_device(device(), std::vector(5, 1.0))),
        testing::ElementsAre(3, 2, 1, 0, 4));
}

}  // namespace
}  // namespace krylith::test
