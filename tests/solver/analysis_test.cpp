#include <algorithm>
#include <iterator>
#include <numeric>
#include <random>
#include <stdexcept>

#include <gtest/gtest.h>

#include "solver/precond/direct/assembly_tree.hpp"
#include "solver/precond/direct/elimination_tree.hpp"
#include "solver/precond/direct/minimum_fill.hpp"
#include "solver/precond/direct/nested_dissection.hpp"

namespace krylith::test {
namespace {

using PatternRows = std::vector<std::vector<Index>>;

HostMatrix matrix_of_pattern(PatternRows rows) {
    HostMatrix A;
    for (std::vector<Index>& row : rows) {
        std::ranges::sort(row);
        std::ranges::unique_copy(row, std::back_inserter(A.column));
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    A.value.resize(A.column.size());  // stored zeros count
    return A;
}

template <class HasEntry>
PatternRows pattern_where(Index n, const HasEntry& has_entry) {
    PatternRows rows(n);
    for (Index i = 0; i < n; ++i)
        for (Index j = 0; j < n; ++j)
            if (has_entry(i, j)) rows[i].push_back(j);
    return rows;
}

// One triangle of the five- or seven-point stencil.
PatternRows grid_pattern(Index nx, Index ny, Index nz) {
    PatternRows rows(static_cast<std::size_t>(nx) * ny * nz);
    for (Index i = 0; i < std::ssize(rows); ++i) {
        rows[i].push_back(i);
        if (i % nx > 0) rows[i].push_back(i - 1);
        if (i / nx % ny > 0) rows[i].push_back(i - nx);
        if (i >= nx * ny) rows[i].push_back(i - nx * ny);
    }
    return rows;
}

// Dense blocks in a row, each of whose unknowns is tied to its own kind in the next block.
PatternRows reacting_chain(Index cells, Index species) {
    PatternRows rows(static_cast<std::size_t>(cells) * species);
    for (Index i = 0; i < std::ssize(rows); ++i) {
        if (i >= species) rows[i].push_back(i - species);
        for (Index j = i - i % species; j <= i; ++j) rows[i].push_back(j);
    }
    return rows;
}

// Nodes of one to three unknowns, scattered, with a few entries missing from their blocks.
PatternRows random_block_pattern(Index n, std::mt19937& random) {
    std::vector<Index> node(n);
    const Index nodes = 1 + n / static_cast<Index>(1 + random() % 3);
    for (Index& v : node) v = static_cast<Index>(random() % nodes);
    const auto degree = random() % 5;
    const PatternRows coupled =
        pattern_where(nodes, [&](Index v, Index u) { return v == u || random() % nodes < degree; });
    return pattern_where(n, [&](Index i, Index j) {
        return std::ranges::binary_search(coupled[node[i]], node[j]) && random() % 50 != 0;
    });
}

std::vector<Index> random_partners(Index n, std::mt19937& random) {
    std::vector<Index> partners(n);
    std::iota(partners.begin(), partners.end(), 0);
    for (auto tries = random() % (2 * n + 1); tries > 0; --tries) {
        const auto i = static_cast<Index>(random() % n), j = static_cast<Index>(random() % n);
        if (partners[i] == i && partners[j] == j) std::swap(partners[i], partners[j]);
    }
    return partners;
}

AssemblyTree whole_analysis(const HostMatrix& A, int threads, std::span<const Index> partners = {},
                            TreeShape shape = TreeShape::least_work) {
    AssemblyTree tree = analyse_fronts(A, threads, partners, shape);
    list_borders(threads, tree);
    return tree;
}

double entries_in(const AssemblyTree& tree) {
    double entries = 0;
    for (Index f = 0; f < tree.fronts(); ++f) entries += tree.entries_of(f);
    return entries;
}

void expect_postorder(const AssemblyTree& tree) {
    std::vector<Index> stack;
    for (Index f = 0; f < tree.fronts(); ++f) {
        while (!stack.empty() && tree.parent[stack.back()] == f) stack.pop_back();
        stack.push_back(f);
    }
    for (const Index f : stack) ASSERT_EQ(tree.parent[f], -1);
}

// Eliminates front by front in a dense table, with no use of the tree's shape.
void expect_exact_tree(const PatternRows& rows, std::span<const Index> partners, TreeShape shape) {
    const auto n = static_cast<Index>(rows.size());
    const AssemblyTree tree = whole_analysis(matrix_of_pattern(rows), 1, partners, shape);
    ASSERT_EQ(std::ssize(tree.order), n);
    ASSERT_EQ(tree.first_pivot.back(), n);
    expect_postorder(tree);
    std::vector<Index> place(n, -1), front_at;
    for (Index k = 0; k < n; ++k) place.at(tree.order[k]) = k;
    ASSERT_EQ(std::ranges::count(place, -1), 0);
    for (Index f = 0; f < tree.fronts(); ++f) front_at.resize(tree.first_pivot[f + 1], f);
    for (Index i = 0; i < std::ssize(partners); ++i)
        ASSERT_EQ(front_at[place[i]], front_at[place[partners[i]]]);

    std::vector<std::vector<char>> filled(n, std::vector<char>(n));
    for (Index i = 0; i < n; ++i)
        for (const Index j : rows[i]) filled[place[i]][place[j]] = filled[place[j]][place[i]] = 1;
    for (Index f = 0; f < tree.fronts(); ++f) {
        ASSERT_GT(tree.pivots_of(f), 0);
        std::vector<Index> border;
        for (Index j = tree.first_pivot[f + 1]; j < n; ++j)
            if (std::count(&filled[j][tree.first_pivot[f]], &filled[j][tree.first_pivot[f + 1]], 1) > 0)
                border.push_back(j);
        ASSERT_TRUE(std::ranges::equal(border, tree.border_of(f))) << "front " << f;
        for (const Index i : border)
            for (const Index j : border) filled[i][j] = 1;
        if (border.empty()) continue;
        const Index parent = tree.parent[f];
        ASSERT_GT(parent, f);
        for (const Index j : border)
            ASSERT_TRUE(front_at[j] == parent || std::ranges::binary_search(tree.border_of(parent), j));
    }
}

void expect_exact_analysis(const PatternRows& rows, std::span<const Index> partners = {}) {
    expect_exact_tree(rows, partners, TreeShape::least_work);
    expect_exact_tree(rows, partners, TreeShape::shallow);
}

Index levels_in(const AssemblyTree& tree) {
    std::vector<Index> depth(tree.fronts(), 1);
    for (Index f = tree.fronts() - 1; f >= 0; --f)
        if (tree.parent[f] >= 0) depth[f] += depth[tree.parent[f]];
    return std::ranges::max(depth);
}

NodeGraph graph_of_pattern(const PatternRows& rows) {
    const HostMatrix A = matrix_of_pattern(rows);
    JobPool pool;
    return compress_pattern(SymmetricPattern(A, pool), {}, pool).graph;
}

std::vector<Index> dissection_order(const NodeGraph& graph, int threads) {
    JobPool pool(threads);
    const NestedDissection dissection(graph, pool);
    pool.run();
    return dissection.order();
}

void expect_each_node_once(const NodeGraph& graph, std::vector<Index> order) {
    std::vector<Index> all(graph.nodes());
    std::iota(all.begin(), all.end(), 0);
    std::ranges::sort(order);
    EXPECT_EQ(order, all);
}

double factor_entries(const NodeGraph& graph, std::span<const Index> order) {
    JobPool pool;
    const std::vector<Index> border = elimination_tree(graph, order, pool).border;
    return graph.nodes() + 2 * std::accumulate(border.begin(), border.end(), 0.0);
}

std::vector<PatternRows> awkward_patterns(Index n) {
    return {PatternRows(n),
            pattern_where(n, [](Index i, Index j) { return i == j; }),
            pattern_where(n, [](Index, Index) { return true; }),
            pattern_where(n, [](Index i, Index j) { return j == i + 1; }),
            pattern_where(n, [](Index i, Index) { return i == 0; }),
            pattern_where(n, [](Index i, Index j) { return j < 3 || i == j + 1; }),
            pattern_where(n, [](Index i, Index j) { return j == i / 2; }),
            pattern_where(n, [&](Index i, Index j) { return i + j == n - 1; }),
            pattern_where(n, [&](Index i, Index j) { return i + j != n - 1; }),
            pattern_where(n, [](Index i, Index j) { return i % 2 != j % 2; })};
}

TEST(Analysis, BordersAreTheFillOfRandomPatterns) {
    for (unsigned seed = 0; seed < 200; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        const auto n = static_cast<Index>(1 + random() % 80);
        const PatternRows rows = random_block_pattern(n, random);
        expect_exact_analysis(rows);
        expect_exact_analysis(rows, random_partners(n, random));
    }
}

TEST(Analysis, BordersAreTheFillOfAwkwardPatterns) {
    std::mt19937 random(1);
    for (const Index n : {0, 1, 2, 7, 150})
        for (const PatternRows& rows : awkward_patterns(n)) {
            SCOPED_TRACE(n);
            expect_exact_analysis(rows);
            expect_exact_analysis(rows, random_partners(n, random));
        }
}

TEST(Analysis, BordersAreTheFillOfAGrid) {
    std::mt19937 random(2);
    expect_exact_analysis(grid_pattern(10, 10, 10));
    expect_exact_analysis(grid_pattern(10, 10, 10), random_partners(1000, random));
}

TEST(Analysis, BordersAreTheFillOfLongGraphs) {
    expect_exact_analysis(grid_pattern(2, 3, 200));
    expect_exact_analysis(reacting_chain(30, 30));
}

// No order can do with less than the band of a block tridiagonal matrix, and cyclic reduction takes 5 / 2 of
// it.
TEST(Analysis, AChainOfBlocksFillsLikeABand) {
    constexpr Index cells = 500, species = 40;
    const HostMatrix A = matrix_of_pattern(reacting_chain(cells, species));
    const double band = 2.0 * cells * species * species;
    EXPECT_LE(entries_in(whole_analysis(A, 1)), 1.15 * band);
    EXPECT_LE(entries_in(whole_analysis(A, 1, {}, TreeShape::shallow)), 1.15 * 2.5 * band);
}

TEST(Analysis, LongPathsAndArrowsStaySparse) {
    constexpr Index n = 50000;
    PatternRows path = grid_pattern(n, 1, 1), arrow = path, star(n, {0});
    for (std::vector<Index>& row : arrow) row.push_back(n / 2);
    EXPECT_LE(entries_in(whole_analysis(matrix_of_pattern(path), 2)), 1.15 * 3 * n);
    EXPECT_LE(entries_in(whole_analysis(matrix_of_pattern(star), 2)), 1.15 * 3 * n);
    EXPECT_LE(entries_in(whole_analysis(matrix_of_pattern(arrow), 2)), 1.15 * 5 * n);
}

TEST(Analysis, ShallowTreesHaveFewLevelsAndFronts) {
    for (const PatternRows& rows : {grid_pattern(50000, 1, 1), grid_pattern(4, 4, 2000),
                                    grid_pattern(150, 150, 1), reacting_chain(500, 40)}) {
        const AssemblyTree tree = whole_analysis(matrix_of_pattern(rows), 2, {}, TreeShape::shallow);
        EXPECT_LE(levels_in(tree), 20);
        EXPECT_LE(tree.fronts(), std::ssize(rows) / 8);
    }
}

// Their rows are long, but not so long that they are set aside.
TEST(Analysis, HubsGoLast) {
    constexpr Index n = 4000, hubs = 8;
    PatternRows rows = grid_pattern(n, 1, 1);
    for (Index i = hubs; i < n; ++i) rows[i].push_back(i * hubs / n);
    const NodeGraph graph = graph_of_pattern(rows);
    const std::vector<Index> order = minimum_fill_order(graph, n, JobPool());
    expect_each_node_once(graph, order);
    EXPECT_LE(factor_entries(graph, order), 7.0 * n);
}

TEST(Analysis, DissectionOrdersEveryNodeOnce) {
    std::mt19937 random(3);
    std::vector<PatternRows> patterns = awkward_patterns(300);
    for (int k = 0; k < 10; ++k) patterns.push_back(random_block_pattern(600, random));
    patterns.emplace_back();
    for (const PatternRows& rows : patterns) {
        const NodeGraph graph = graph_of_pattern(rows);
        expect_each_node_once(graph, dissection_order(graph, 2));
    }
}

// The bounds are a tenth above what METIS and AMD leave.
TEST(Analysis, GridsFillLittle) {
    const NodeGraph square = graph_of_pattern(grid_pattern(100, 100, 1)),
                    cube = graph_of_pattern(grid_pattern(20, 20, 20));
    EXPECT_LE(factor_entries(square, dissection_order(square, 1)), 1.1 * 3.9e5);
    EXPECT_LE(factor_entries(cube, dissection_order(cube, 1)), 1.1 * 1.2e6);
    EXPECT_LE(factor_entries(square, minimum_fill_order(square, square.nodes(), JobPool())), 1.1 * 4e5);
    EXPECT_LE(factor_entries(cube, minimum_fill_order(cube, cube.nodes(), JobPool())), 1.1 * 1.68e6);
}

// Its breadth-first levels turn a corner, and no small change makes them shorter.
TEST(Analysis, ANinePointGridIsCutStraightAcross) {
    constexpr Index side = 400;
    PatternRows rows = grid_pattern(side, side, 1);
    for (Index i = side; i < side * side; ++i) {
        if (i % side > 0) rows[i].push_back(i - side - 1);
        if (i % side < side - 1) rows[i].push_back(i - side + 1);
    }
    const NodeGraph graph = graph_of_pattern(rows);
    JobPool pool;
    const double by_george = 4 * 829.0 / 84 * side * side * side;
    EXPECT_LE(elimination_tree(graph, dissection_order(graph, 1), pool).flops, 1.3 * by_george);
}

TEST(Analysis, ThreadsDoNotChangeTheTree) {
    std::mt19937 random(4);
    PatternRows network(3000);
    for (std::vector<Index>& row : network)
        for (int k = 0; k < 4; ++k) row.push_back(static_cast<Index>(random() % network.size()));
    const auto both = {TreeShape::least_work, TreeShape::shallow};
    for (const PatternRows& rows : {grid_pattern(30, 30, 30), grid_pattern(300, 300, 1),
                                    grid_pattern(4, 4, 5000), reacting_chain(300, 40), network})
        for (const TreeShape shape : both) {
            const HostMatrix A = matrix_of_pattern(rows);
            const AssemblyTree alone = whole_analysis(A, 1, {}, shape),
                               shared = whole_analysis(A, 3, {}, shape);
            expect_postorder(alone);
            EXPECT_EQ(alone.order, shared.order);
            EXPECT_EQ(alone.first_pivot, shared.first_pivot);
            EXPECT_EQ(alone.parent, shared.parent);
            EXPECT_EQ(alone.border, shared.border);
        }
}

TEST(Analysis, AFailedJobEndsTheOthers) {
    JobPool pool(2);
    pool.add(1, [] { throw std::range_error("failed"); });
    pool.add(0, [&] {
        while (true) pool.checkpoint(1);
    });
    EXPECT_THROW(pool.run(), std::range_error);
}

TEST(Analysis, AJobSharesItsPartsAndTheirFailure) {
    JobPool pool(3);
    std::vector<int> done(100);
    pool.add(0, [&] { pool.share(100, [&](int part) { ++done[part]; }); });
    pool.run();
    EXPECT_EQ(done, std::vector<int>(100, 1));
    pool.add(0, [&] {
        pool.share(100, [](int part) {
            if (part == 50) throw std::range_error("failed");
        });
    });
    EXPECT_THROW(pool.run(), std::range_error);
}

}  // namespace
}  // namespace krylith::test
