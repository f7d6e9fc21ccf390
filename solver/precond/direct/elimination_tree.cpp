#include "solver/precond/direct/elimination_tree.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "solver/precond/direct/assembly_tree.hpp"

namespace krylith {
namespace {

// Both passes give each thread a range of the order. In a dissection, nearly every subtree lies within one
// range. What is above those is left for the end.

// Liu, ACM Trans. Math. Software 12, 1986.
std::vector<Index> elimination_parents(const NodeGraph& graph, std::span<const Index> order,
                                       const std::vector<Index>& place, JobPool& pool) {
    const Index n = graph.nodes();
    std::vector<Index> parent(n, -1), ancestor(n, -1);
    std::vector<std::uint8_t> is_above(n);
    // Heeds no neighbour before `first`, and says whether there is one in the subtree.
    const auto adopt_subtrees = [&](Index k, Index first) {
        pool.checkpoint(1 + graph.degree[order[k]]);
        bool reaches_before = false;
        for (const Index u : graph.neighbours(order[k])) {
            reaches_before |= place[u] < first;
            for (Index j = place[u]; j >= first && j < k;) {
                const Index above = std::exchange(ancestor[j], k);
                if (above < 0) {
                    parent[j] = k;
                    reaches_before |= is_above[j] != 0;
                }
                j = above < 0 ? k : above;
            }
        }
        return reaches_before;
    };
    pool.share_range(n, pool.parts_for(graph.links), [&](Index first, Index last) {
        for (Index k = first; k < last; ++k) is_above[k] = adopt_subtrees(k, first) ? 1 : 0;
        for (Index k = first; k < last; ++k) ancestor[k] = parent[k] = is_above[k] != 0 ? -1 : parent[k];
    });
    for (Index k = 0; k < n; ++k)
        if (is_above[k] != 0) adopt_subtrees(k, 0);
    return parent;
}

// Each row of L is a subtree. Its weight is put on its leaves, and taken off where their paths meet and at
// its root, so that sums over subtrees count the columns (Gilbert, Ng and Peyton, SIAM J. Matrix Anal. 15,
// 1994).
std::vector<Index> count_borders(const NodeGraph& graph, const EliminationTree& tree,
                                 const std::vector<Index>& place, JobPool& pool) {
    const Index n = graph.nodes();
    std::vector<Index> first_below(n), latest_in_row(n, -1), border(n);
    std::iota(first_below.begin(), first_below.end(), 0);
    std::vector<Index> ancestor = first_below;
    for (Index j = 0; j < n; ++j)
        if (const Index above = tree.parent[j]; above >= 0)
            first_below[above] = std::min(first_below[above], first_below[j]);
    std::vector<std::int64_t> change(n);
    const auto count_entry = [&](Index i, Index j) {
        Index meeting = std::exchange(latest_in_row[i], j);
        if (meeting >= first_below[j]) return;  // not a leaf
        if (meeting < 0) meeting = i;
        while (ancestor[meeting] != meeting) meeting = ancestor[meeting] = ancestor[ancestor[meeting]];
        change[j] += graph.weight[tree.node[i]];
        change[meeting] -= graph.weight[tree.node[i]];
    };

    const int parts = pool.parts_for(graph.links);
    const auto cut = [&](std::int64_t part) { return static_cast<Index>(n * part / parts); };
    std::vector<std::vector<std::pair<Index, Index>>> entries_above(parts);
    pool.share(parts, [&](int part) {
        const Index first = cut(part), last = cut(part + 1);
        std::vector<std::pair<Index, Index>> left;
        for (Index j = first; j < last; ++j) {
            pool.checkpoint(1 + graph.degree[tree.node[j]]);
            for (const Index u : graph.neighbours(tree.node[j])) {
                const Index i = place[u];
                if (i < j) continue;
                if (i < last && first_below[i] >= first)
                    count_entry(i, j);
                else
                    left.emplace_back(i, j);
            }
            if (tree.parent[j] >= 0) ancestor[j] = tree.parent[j];
        }
        std::iota(ancestor.begin() + first, ancestor.begin() + last, first);
        entries_above[part] = std::move(left);
    });
    for (int part = 0; part < parts; ++part) {
        auto entry = entries_above[part].begin();
        for (Index j = cut(part), last = cut(part + 1); j < last; ++j) {
            for (; entry != entries_above[part].end() && entry->second == j; ++entry)
                count_entry(entry->first, j);
            border[j] = static_cast<Index>(change[j]);
            if (tree.parent[j] >= 0) change[ancestor[j] = tree.parent[j]] += change[j];
        }
    }
    return border;
}

}  // namespace

std::vector<Index> postorder_places(std::span<const Index> parent, std::span<const Index> sequence) {
    const auto n = static_cast<Index>(parent.size());
    std::vector<Index> below(n), place(n);
    for (Index v = 0; v < n; ++v)
        if (parent[v] >= 0) below[parent[v]] += below[v] + 1;
    // Where each subtree starts within its parent's, then within the forest, and then where it ends.
    std::vector<Index> filled(n + 1);
    for (const Index v : sequence) {
        place[v] = filled[parent[v] + 1];
        filled[parent[v] + 1] += below[v] + 1;
    }
    for (Index v = n - 1; v >= 0; --v)
        if (parent[v] >= 0) place[v] += place[parent[v]];
    for (Index v = 0; v < n; ++v) place[v] += below[v];
    return place;
}

EliminationTree elimination_tree(const NodeGraph& graph, std::span<const Index> order, JobPool& pool) {
    const Index n = graph.nodes();
    std::vector<Index> place(n), sequence(n);
    for (Index k = 0; k < n; ++k) place[order[k]] = k;
    const std::vector<Index> parent = elimination_parents(graph, order, place, pool);
    std::iota(sequence.begin(), sequence.end(), 0);
    const std::vector<Index> moved = postorder_places(parent, sequence);

    EliminationTree tree;
    tree.node.resize(n);
    tree.parent.resize(n);
    for (Index k = 0; k < n; ++k) {
        tree.node[moved[k]] = order[k];
        tree.parent[moved[k]] = parent[k] < 0 ? -1 : moved[parent[k]];
        place[order[k]] = moved[k];
    }
    tree.border = count_borders(graph, tree, place, pool);

    std::vector<Index> depth(n);
    for (Index j = n - 1; j >= 0; --j) {
        const Index pivots = graph.weight[tree.node[j]];
        tree.flops += fronts::elimination_flops(pivots, tree.border[j]);
        depth[j] = pivots + (tree.parent[j] < 0 ? 0 : depth[tree.parent[j]]);
        tree.height = std::max(tree.height, depth[j]);
    }
    return tree;
}

}  // namespace krylith
