#include "solver/prepare/preparation.hpp"

#include <numeric>
#include <set>

#include "kernels/portable/hash.hpp"
#include "solver/matrix/transfer.hpp"
#include "solver/precond/direct/exact_factor.hpp"
#include "solver/prepare/transversal.hpp"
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

// Unsymmetric cells, joined by two unknowns that come first or last.
Sparse pack_of_cells(int cells, int size, bool border_is_first, double share_of_pivot = 1) {
    const int n = cells * size + 2, first = border_is_first ? 2 : 0, border = border_is_first ? 0 : n - 2;
    Sparse A(n);
    for (int k = 0; k < cells * size; ++k) {
        const int i = first + k, start = i - k % size;
        for (int step = 1; step <= 7; ++step) A[i][start + (k + step) % size] = random_number(i, step) / 8;
        A[i][i] = 1;
        if (k % size != 5) continue;
        A[border][i] = 1.0 / cells;
        for (auto& [j, value] : A[i]) value *= share_of_pivot;
        A[i][border + 1] = 1;
        share_of_pivot = 1;
    }
    A[border][border] = A[border + 1][border + 1] = 0.5;
    A[border + 1][border] = 1;
    return A;
}

TEST_P(Preparation, FactorisesThePiecesOfABorderedBlockAlikeOnAnyThreads) {
    for (const auto& [border_is_first, share] : {std::pair{false, 1.0}, {true, 1.0}, {false, 1e-9}}) {
        const Sparse A = pack_of_cells(60, 400, border_is_first, share);
        const Csr<double> on_host = whole_on(Device::cpu(), A), on_device = whole_on(device(), A);
        std::vector<Index> diagonal(A.size());
        std::iota(diagonal.begin(), diagonal.end(), 0);
        const BlockOrder order = order_in_blocks(on_host.view(), diagonal, 3);
        EXPECT_GE(std::ranges::count_if(order.parts, &RowPart::is_piece), 15);

        const std::vector<double> x = known_solution(A.rows()), b = times(A, x);
        ExactFactor alone(device(), on_device.view(), true), shared(Device::cpu(3), on_host.view(), true);
        std::vector<double> first, second;
        for (auto [factor, solved] : {std::pair{&alone, &first}, {&shared, &second}}) {
            ASSERT_EQ(factor->factorise({}), LuOutcome::factorised);
            ASSERT_TRUE(factor->refactorise(device(), on_device.view()));
            EXPECT_FALSE(factor->has_new_pivots());
            *solved = b;
            factor->solve(*solved, *solved, false);
        }
        EXPECT_EQ(first, second);
        EXPECT_LT(relative_distance(times(A, first), b), 1e-13);
    }
}

// Scenarios that share many parameters. Cut apart, each would fill with all of them.
TEST_P(Preparation, KeepsUnitsTogetherThatMeetMuchOfTheirBorder) {
    constexpr int units = 30, length = 1024, shared = 40, border = units * length;
    for (const bool by_rows : {false, true}) {
        Sparse A(border + shared);
        for (int i = 0; i < A.rows(); ++i) {
            A[i][i] = 100;
            if (i < border && i % length > 0) A[i][i - 1] = A[i - 1][i] = -1;
        }
        for (int last = length - 1; last < border; last += length)
            for (int k = border; k < A.rows(); ++k) {
                (by_rows ? A[k][last] : A[last][k]) = 1;
                if (k % shared == last / length || last == length - 1) A[k][last] = A[last][k] = 1;
            }
        const Csr<double> whole = whole_on(device(), A);
        ExactFactor factors(device(), whole.view(), true);
        ASSERT_EQ(factors.factorise({}), LuOutcome::factorised);
        EXPECT_LT(factors.entries(), 1.1 * whole.entries());
    }
}

TEST_P(Preparation, FindsATransversalIfThereIsOne) {
    for (int seed = 0; seed < 40; ++seed) {
        const int n = 3 + 13 * seed;
        Sparse A(n);
        for (int i = 0; i < n; ++i) {
            for (int k = 0; k < seed % 4; ++k) A[i][static_cast<int>(scramble(seed + 4 * i + k) % n)] = k;
            A[i][n - 1 - i] = 1e-3;
        }
        const std::vector<Index> rows = find_transversal(whole_on(Device::cpu(), A).view());
        ASSERT_EQ(std::set(rows.begin(), rows.end()).size(), A.size());
        for (int j = 0; j < n; ++j) EXPECT_NE(A[rows[j]][j], 0);
        A[0] = A[n - 1] = {{0, 0}, {1, 1}};
        EXPECT_TRUE(find_transversal(whole_on(Device::cpu(), A).view()).empty());
    }
}

TEST_P(Preparation, TakesALongerPathToAvoidATinyEntry) {
    Sparse A(3);
    A[0] = {{0, 1}, {1, 1}};
    A[1] = {{1, 1}, {2, 1}};
    A[2] = {{0, 1}, {2, 1e-8}};
    EXPECT_THAT(find_transversal(whole_on(Device::cpu(), A).view()), testing::ElementsAre(2, 0, 1));
}

// Large enough to be spared the best matching.
TEST_P(Preparation, SolvesALargePlantWhoseEquationsComeInAnyOrder) {
    Sparse A = pack_of_cells(100, 400, false);
    for (int i = 0; i + 400 < A.rows(); i += 400) std::reverse(A.begin() + i, A.begin() + i + 400);
    const std::vector<double> x = known_solution(A.rows());
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device(), rows, {.precond = Precond::lu});
    for (const Reuse reused : {Reuse::nothing, Reuse::analysis}) {
        const Solved solved = solve(solver, rows.partition, times(A, x));
        // A GPU takes larger fronts and smaller pivots.
        EXPECT_LE(solved.iterations, on_gpu() ? 2 : 1);
        EXPECT_EQ(solved.reused, reused);
        EXPECT_LT(solved.fill, on_gpu() ? 15 : 5);
        EXPECT_LT(relative_distance(solved.x, x), 1e-8);
        for (int i = 0; i < A.rows(); ++i)
            for (auto& [j, value] : A[i]) value *= 1 + random_number(i, j) / 10;
        update(solver, device(), A, Reuse::analysis);
    }
    A[2] = A[3] = {{5, 1}};
    EXPECT_THAT(solve(device(), A, x, {.precond = Precond::lu, .max_iters = 5}).explanation,
                testing::HasSubstr("structurally singular"));
}

}  // namespace
}  // namespace krylith::test
