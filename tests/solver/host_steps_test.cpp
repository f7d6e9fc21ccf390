#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include <rapidcheck.h>

#include "solver/precond/direct/exact_factor.hpp"
#include "solver/precond/ilu/ilut_factor.hpp"
#include "solver/prepare/graph_partition.hpp"
#include "solver/prepare/matching.hpp"
#include "solver/prepare/ordering.hpp"
#include "solver/stages.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::Pointwise;
using Random = std::mt19937;

// Gives the property a size from 1 to `largest` and a source of random numbers.
void for_all(int largest, const std::function<void(int, Random&)>& property) {
    EXPECT_TRUE(rc::check([&](unsigned seed) {
        Random random(seed);
        property(*rc::gen::inRange(1, largest + 1), random);
    }));
}

double uniform(Random& random, double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
}

std::vector<Index> identity(Index n) {
    std::vector<Index> order(n);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

std::vector<Index> shuffled(Index n, Random& random) {
    std::vector<Index> order = identity(n);
    std::ranges::shuffle(order, random);
    return order;
}

bool is_permutation(std::vector<Index> order) {
    std::ranges::sort(order);
    return order == identity(static_cast<Index>(order.size()));
}

// Stores -0.0 as an explicit zero.
HostMatrix sparse(const Dense& matrix) {
    HostMatrix A;
    for (const auto& row : matrix) {
        for (Index j = 0; j < std::ssize(row); ++j) {
            if (row[j] == 0 && !std::signbit(row[j])) continue;
            A.column.push_back(j);
            A.value.push_back(row[j]);
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

template <class Visit>
void for_entries(const HostMatrix& A, Visit visit) {
    for (Index i = 0; i < A.rows(); ++i)
        for (Index k = A.row_start[i]; k < A.row_start[i + 1]; ++k) visit(i, A.column[k], A.value[k]);
}

Dense full(const HostMatrix& A) {
    Dense matrix(A.rows(), std::vector<double>(A.rows()));
    for_entries(A, [&](Index i, Index j, double value) { matrix[i][j] = value; });
    return matrix;
}

std::vector<double> times(const HostMatrix& A, const std::vector<double>& x) {
    std::vector<double> y(x.size());
    for_entries(A, [&](Index i, Index j, double value) { y[i] += value * x[j]; });
    return y;
}

Dense random_matrix(int n, double per_row, Random& random) {
    Dense matrix(n, std::vector<double>(n));
    for (auto& row : matrix)
        for (double& value : row)
            if (uniform(random, 0, n) < per_row) value = random() % 8 == 0 ? -0.0 : uniform(random, -1, 1);
    return matrix;
}

Dense dominant_matrix(int n, Random& random) {
    Dense matrix = random_matrix(n, 4, random);
    for (int i = 0; i < n; ++i) {
        double sum = 1;
        for (double& value : matrix[i]) sum += std::abs(value /= 2);
        matrix[i][i] = sum;
    }
    return matrix;
}

// Row i and column j are scaled at random by up to so many decades, and column j moves to place[j].
Dense disguised(const Dense& matrix, const std::vector<Index>& place, double decades, Random& random) {
    Dense result = matrix;
    std::vector<double> unit(matrix.size());
    for (double& scale : unit) scale = std::pow(10, uniform(random, -decades, decades));
    for (std::size_t i = 0; i < matrix.size(); ++i) {
        const double scale = std::pow(10, uniform(random, -decades, decades));
        for (std::size_t j = 0; j < matrix.size(); ++j) result[i][place[j]] = scale * matrix[i][j] * unit[j];
    }
    return result;
}

// Five points on an nx by ny grid.
HostMatrix grid(Index nx, Index ny, double before, double diagonal, double after, double y_factor = 1) {
    HostMatrix A;
    const auto add = [&](bool inside, Index j, double value) {
        if (!inside) return;
        A.column.push_back(j);
        A.value.push_back(value);
    };
    for (Index i = 0; i < nx * ny; ++i) {
        add(i >= nx, i - nx, before * y_factor);
        add(i % nx > 0, i - 1, before);
        add(true, i, diagonal);
        add(i % nx < nx - 1, i + 1, after);
        add(i < nx * (ny - 1), i + nx, after * y_factor);
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

struct Scaled {
    double largest = 0, smallest_matched = INFINITY;
};
Scaled scaled(const HostMatrix& A, const Matching& matching) {
    Scaled result;
    for_entries(A, [&](Index i, Index j, double value) {
        const double size = std::abs(matching.row_scale[i] * value * matching.column_scale[j]);
        result.largest = std::max(result.largest, size);
        if (j == matching.column_of_row[i]) result.smallest_matched = std::min(result.smallest_matched, size);
    });
    return result;
}

// The nonzero entries that a permutation picks, and the logarithm of their product.
std::pair<int, double> worth(const Dense& matrix, const std::vector<Index>& column_of_row) {
    std::pair<int, double> result;
    for (std::size_t i = 0; i < matrix.size(); ++i)
        if (const double value = matrix[i][column_of_row[i]]; value != 0)
            result = {result.first + 1, result.second + std::log(std::abs(value))};
    return result;
}

HostMatrix reordered(const HostMatrix& A, std::span<const Index> order) {
    std::vector<Index> new_number(A.rows());
    for (Index i = 0; i < A.rows(); ++i) new_number[order[i]] = i;
    HostMatrix result;
    result.row_start.reserve(A.row_start.size());
    result.column.reserve(A.entries());
    result.value.reserve(A.entries());
    std::vector<std::pair<Index, double>> row;
    for (const Index i : order) {
        row.clear();
        for (Index k = A.row_start[i]; k < A.row_start[i + 1]; ++k)
            row.emplace_back(new_number[A.column[k]], A.value[k]);
        std::ranges::sort(row, {}, &std::pair<Index, double>::first);
        for (const auto& [column, value] : row) {
            result.column.push_back(column);
            result.value.push_back(value);
        }
        result.row_start.push_back(static_cast<Index>(result.column.size()));
    }
    return result;
}

TEST(Matching, IsAsGoodAsBruteForce) {
    for_all(7, [](int n, Random& random) {
        const Dense matrix = disguised(random_matrix(n, 4, random), identity(n), 3, random);
        std::vector<Index> order = identity(n);
        auto best = worth(matrix, order);
        while (std::ranges::next_permutation(order).found) best = std::max(best, worth(matrix, order));
        const Matching matching = match(sparse(matrix));
        const auto found = worth(matrix, matching.column_of_row);
        RC_ASSERT(found.first == best.first);
        RC_ASSERT(matching.deficiency.missing == n - best.first);
        if (best.first == n) RC_ASSERT(std::abs(found.second - best.second) < 1e-8);
    });
}

TEST(Matching, UndoesShuffledColumnsAndWildUnits) {
    for_all(60, [](int n, Random& random) {
        const std::vector<Index> place = shuffled(n, random);
        const HostMatrix A = sparse(disguised(dominant_matrix(n, random), place, 10, random));
        const Matching matching = match(A);
        RC_ASSERT(matching.column_of_row == place);
        RC_ASSERT(scaled(A, matching).largest < 1 + 1e-8);
        RC_ASSERT(scaled(A, matching).smallest_matched > 1 - 1e-8);
    });
}

TEST(Matching, ExplainsAndScalesStructurallySingularMatrices) {
    for_all(60, [](int n, Random& random) {
        const HostMatrix A = sparse(disguised(random_matrix(n, 2.5, random), identity(n), 4, random));
        const Matching matching = match(A);
        const Deficiency& d = matching.deficiency;
        RC_ASSERT(is_permutation(matching.column_of_row));
        RC_ASSERT(worth(full(A), matching.column_of_row).first == n - d.missing);
        RC_ASSERT(scaled(A, matching).largest < 1 + 1e-8);
        // By Hall's theorem, the sets prove that no matching is larger.
        RC_ASSERT(std::ssize(d.overdetermined_rows) - std::ssize(d.overdetermined_columns) == d.missing);
        RC_ASSERT(std::ssize(d.underdetermined_columns) - std::ssize(d.underdetermined_rows) == d.missing);
        const auto has = std::ranges::binary_search;
        for_entries(A, [&](Index i, Index j, double value) {
            if (value != 0 && has(d.overdetermined_rows, i)) RC_ASSERT(has(d.overdetermined_columns, j));
            if (value != 0 && has(d.underdetermined_columns, j)) RC_ASSERT(has(d.underdetermined_rows, i));
        });
    });
}

TEST(Matching, DescribesADeficiencyToAModeller) {
    EXPECT_EQ(describe(match(sparse({{1, 0, 0}, {2, 0, -0.0}, {1, 1, 1}})).deficiency),
              "the matrix is structurally singular, 1 short of full rank: equations 1 and 2 over-determine "
              "unknown 1, while unknowns 2 and 3 are under-determined, appearing only in equation 3");
    EXPECT_THAT(describe(match(sparse({{1, 0}, {0, 0}})).deficiency),
                testing::EndsWith("equation 2 contains no unknown, while unknown 2 appears in no equation"));
    EXPECT_THAT(describe(match(grid(100, 1, 0, 0, 0)).deficiency),
                testing::HasSubstr("equations 1, 2, 3, 4, 5, 6, 7, 8 and 92 more contain no unknown"));
}

TEST(Matching, LeavesTiesOnTheDiagonalAndEquilibratedRowsAlone) {
    const Matching matching = match(grid(9, 7, 1, 1, -1));
    EXPECT_EQ(matching.column_of_row, identity(63));
    EXPECT_THAT(matching.row_scale, Each(DoubleNear(1, 1e-8)));
}

TEST(Matching, KeepsScalesModerateAlongAChain) {
    const HostMatrix A = grid(20000, 1, 0, 1, 2);
    const Matching matching = match(A);
    EXPECT_NEAR(scaled(A, matching).smallest_matched, 1, 1e-8);
    EXPECT_LT(scaled(A, matching).largest, 2 + 1e-8);
    EXPECT_LT(std::ranges::max(matching.row_scale), 1e21);
    EXPECT_GT(std::ranges::min(matching.row_scale), 1e-21);
}

TEST(Matching, ScalesExtremeEntries) {
    for (const double first : {1e-250, 1e250})
        for (const double second : {1e-250, 1e250}) {
            const HostMatrix A = sparse({{first, 3 * first}, {2 * second, second}});
            const Matching matching = match(A);
            EXPECT_THAT(matching.column_of_row, ElementsAre(1, 0));
            EXPECT_NEAR(scaled(A, matching).largest, 1, 1e-8);
            EXPECT_NEAR(scaled(A, matching).smallest_matched, 1, 1e-8);
        }
}

TEST(Matching, SettlesForLargeEntriesWhenTheBestAreFarToSeek) {
    const HostMatrix central_differences = grid(300, 300, -11, 4, 9);
    const Matching matching = match(central_differences);
    EXPECT_EQ(matching.column_of_row, identity(300 * 300));
    EXPECT_LT(scaled(central_differences, matching).largest, 1 + 1e-8);
    EXPECT_GT(scaled(central_differences, matching).smallest_matched, 0.1);
}

TEST(Ordering, PermutesRowsAndColumnsAlike) {
    for_all(40, [](int n, Random& random) {
        const Dense matrix = random_matrix(n, 1.5, random);
        const HostMatrix A = sparse(matrix);
        for (const auto& order : {minimum_degree_order(A), narrow_band_order(A)}) {
            RC_ASSERT(std::ssize(order) == n && is_permutation(order));
            Dense expected = matrix;
            for (int i = 0; i < n; ++i)
                for (int j = 0; j < n; ++j) expected[i][j] = matrix[order[i]][order[j]];
            RC_ASSERT(reordered(A, order).column == sparse(expected).column);
            RC_ASSERT(reordered(A, order).value == sparse(expected).value);
        }
    });
}

TEST(Ordering, NarrowsTheBandAndReducesFill) {
    Random random(1);
    const HostMatrix A = reordered(grid(40, 10, -1, 4, -1), shuffled(400, random));
    Index band = 0;
    for_entries(reordered(A, narrow_band_order(A)),
                [&](Index i, Index j, double) { band = std::max(band, i - j); });
    EXPECT_LE(band, 11);
    const auto fill = [](const HostMatrix& B) { return factor_ilut(B, {.drop_tolerance = 0}).entries(); };
    EXPECT_LT(2 * fill(reordered(A, minimum_degree_order(A))), fill(A));
}

TEST(GraphPartition, FindsCompactPartsOfAShuffledGrid) {
    Random random(1);
    const HostMatrix A = reordered(grid(40, 40, -1, 4, -1), shuffled(1600, random));
    const std::vector<int> part = partition_graph(A, 4, 1);
    std::set<std::pair<int, Index>> halo;
    std::vector<double> entries(4);
    for_entries(A, [&](Index i, Index j, double) {
        ++entries[part[i]];
        if (part[i] != part[j]) halo.emplace(part[i], j);
    });
    EXPECT_LE(halo.size(), 6 * 40);  // as for four strips
    EXPECT_THAT(entries, Each(DoubleNear(A.entries() / 4.0, 0.03 * A.entries())));
    EXPECT_EQ(partition_graph(A, 4, 1), part);
}

TEST(GraphPartition, CutsLittleMoreThanMetisInAnyOrder) {
    Random random(1);
    const HostMatrix in_order = grid(200, 200, -1, 4, -1);
    for (const HostMatrix& A : {in_order, reordered(in_order, shuffled(in_order.rows(), random))})
        // The edges that METIS 5.1 cuts in this grid.
        for (const auto& [parts, cut_by_metis] :
             {std::pair{2, 211}, {3, 384}, {4, 436}, {16, 1408}, {64, 3120}}) {
            const std::vector<int> part = partition_graph(A, parts, 1);
            int cut = 0;
            std::vector<double> entries(parts);
            for_entries(A, [&](Index i, Index j, double) {
                ++entries[part[i]];
                if (part[i] < part[j]) ++cut;
            });
            EXPECT_LE(cut, 1.2 * cut_by_metis) << parts << " parts";
            EXPECT_LE(std::ranges::max(entries), 1.035 * A.entries() / parts) << parts << " parts";
        }
}

TEST(GraphPartition, CanBeStoppedMidway) {
    const HostMatrix A = grid(300, 300, -1, 4, -1);
    bool begun = false, ended = false;
    const StageMonitor monitor = [&](const char*) { return !begun; };
    const StageWatch watch(monitor);
    const auto work = [&] {
        begun = true;
        std::this_thread::sleep_for(std::chrono::milliseconds(200));  // until the monitor is due again
        partition_graph(A, 4, 1);
        ended = true;
    };
    EXPECT_THROW(run_stage(Communicator(), "partitioning", work), Error);
    EXPECT_FALSE(ended);
}

TEST(GraphPartition, CutsWeakCouplingsWhateverTheUnits) {
    for (const double unit : {1e-300, 1.0, 1e300}) {
        const HostMatrix A = grid(40, 8, -unit, 2 * unit, -unit, 1e-3);
        const std::vector<int> part = partition_graph(A, 2, 1);
        for (Index i = 0; i < A.rows(); ++i) ASSERT_EQ(part[i], part[i - i % 40]);
        EXPECT_EQ(std::ranges::count(part, 0), 160);
    }
}

TEST(GraphPartition, KeepsBlocksWholeAndSilent) {
    for_all(120, [](int n, Random& random) {
        const int parts = 1 + static_cast<int>(random() % 12), block = 1 + static_cast<int>(random() % 3);
        Dense matrix = random_matrix(n, static_cast<double>(random() % 3), random);
        for (auto dense_rows = random() % 3; dense_rows > 0; --dense_rows) matrix[random() % n].assign(n, 1);
        testing::internal::CaptureStdout();
        const std::vector<int> part = partition_graph(sparse(matrix), parts, block);
        RC_ASSERT(testing::internal::GetCapturedStdout().empty());
        for (int i = 0; i < n; ++i)
            RC_ASSERT(part[i] >= 0 && part[i] < parts && part[i] == part[i - i % block]);
    });
}

TEST(Ilut, IsExactWithoutDropping) {
    for_all(30, [](int n, Random& random) {
        const Dense matrix = dominant_matrix(n, random);
        const Dense LU = full(factor_ilut(sparse(matrix), {.drop_tolerance = 0}));
        for (int i = 0; i < n; ++i)
            for (int j = 0; j < n; ++j) {
                double sum = 0;
                for (int k = 0; k <= std::min(i, j); ++k) sum += (k == i ? 1 : LU[i][k]) * LU[k][j];
                RC_ASSERT(std::abs(sum - matrix[i][j]) < 1e-12);
            }
    });
}

TEST(Ilut, KeepsItsBudgetAndEveryPivot) {
    for_all(60, [](int n, Random& random) {
        const HostMatrix A = sparse(random_matrix(n, 5, random));
        const double budget = uniform(random, 0, 3) * A.entries();
        const HostMatrix factors = factor_ilut(A, {.most_entries = budget});
        RC_ASSERT(factors.entries() <= std::max<double>(budget, n));
        const Dense LU = full(factors);
        RC_ASSERT(sparse(LU).column == factors.column);
        for (int i = 0; i < n; ++i) RC_ASSERT(std::abs(LU[i][i]) >= 1e-4);
    });
}

TEST(ExactFactor, SolvesUnsymmetricSystems) {
    for_all(60, [](int n, Random& random) {
        const HostMatrix A = sparse(disguised(dominant_matrix(n, random), shuffled(n, random), 0, random));
        std::vector<double> x(n);
        for (double& value : x) value = uniform(random, -1, 1);
        std::vector<double> solved = times(A, x);
        ExactFactor factor(A);
        factor.factorise({});
        factor.solve(solved, solved, false);
        RC_ASSERT_FALSE(factor.was_singular());
        for (int i = 0; i < n; ++i) RC_ASSERT(std::abs(solved[i] - x[i]) < 1e-6);
    });
}

TEST(ExactFactor, EstimatesItsSize) {
    ExactFactor factor(grid(30, 30, -0.25, 1, -0.25));
    const double estimate = factor.estimated_entries();
    factor.factorise({});
    EXPECT_NEAR(factor.entries(), estimate, 0.05 * estimate);
    EXPECT_GT(factor.estimate().bytes, 12 * estimate);
    EXPECT_GT(factor.estimate().flops, estimate);
}

TEST(ExactFactor, SolvesConsistentSingularSystems) {
    HostMatrix neumann = grid(30, 30, -0.25, 0, -0.25);
    const std::vector<double> sums = times(neumann, std::vector(900, 1.0));
    for (Index i = 0; i < 900; ++i)
        for (Index k = neumann.row_start[i]; k < neumann.row_start[i + 1]; ++k)
            if (neumann.column[k] == i) neumann.value[k] = -sums[i];
    for (const HostMatrix& A :
         {neumann, sparse({{1, -1}, {-1, 1}}), sparse({{0, 0}, {0, 0}}), sparse({{1, 1}, {0, 0}})}) {
        std::vector<double> x(A.rows());
        for (Index i = 0; i < A.rows(); ++i) x[i] = std::sin(i);
        const std::vector<double> b = times(A, x);
        ExactFactor factor(A);
        factor.factorise({});
        x = b;
        factor.solve(x, x, false);
        EXPECT_TRUE(factor.was_singular()) << A.rows();
        EXPECT_THAT(times(A, x), Pointwise(DoubleNear(1e-9), b));
    }
}

TEST(HostSteps, TakeAMatrixWithNoRows) {
    const HostMatrix empty;
    EXPECT_EQ(match(empty).deficiency.missing, 0);
    EXPECT_TRUE(minimum_degree_order(empty).empty());
    EXPECT_TRUE(narrow_band_order(empty).empty());
    EXPECT_TRUE(partition_graph(empty, 3, 2).empty());
    EXPECT_EQ(factor_ilut(empty, {}).rows(), 0);
    ExactFactor factor(empty);
    factor.factorise({});
    factor.solve(std::span<double>(), std::span<double>(), false);
    EXPECT_EQ(factor.entries(), 0);
}

}  // namespace
}  // namespace krylith::test
