#include "solver/precond/direct/elimination_tree.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "solver/precond/direct/assembly_tree.hpp"

namespace krylith {
namespace {

// Liu, ACM Trans. Math. Software 12, 1986.
std::vector<Index> elimination_parents(const NodeGraph& graph, std::span<const Index> order,
                                       const std::vector<Index>& place, const JobPool& pool) {
    std::vector<Index> parent(order.size(), -1), ancestor(order.size(), -1);
    for (Index k = 0; k < graph.nodes(); ++k) {
        pool.checkpoint(1 + graph.degree(order[k]));
        for (const Index u : graph.neighbours(order[k]))
            for (Index j = place[u]; j < k;) {
                const Index above = std::exchange(ancestor[j], k);
                if (above < 0) parent[j] = k;
                j = above < 0 ? k : above;
            }
    }
    return parent;
}

// Each row of L is a subtree. Its weight is put on its leaves, and taken off where their paths meet and at
// its root, so that sums over subtrees count the columns (Gilbert, Ng and Peyton, SIAM J. Matrix Anal. 15,
// 1994).
std::vector<Index> count_borders(const NodeGraph& graph, const EliminationTree& tree,
                                 const std::vector<Index>& place, const JobPool& pool) {
    const Index n = graph.nodes();
    std::vector<Index> first_below(n), latest_in_row(n, -1), border(n);
    std::iota(first_below.begin(), first_below.end(), 0);
    std::vector<Index> ancestor = first_below;
    std::vector<std::int64_t> change(n);
    const auto unfinished_ancestor = [&](Index j) {
        while (ancestor[j] != j) j = ancestor[j] = ancestor[ancestor[j]];
        return j;
    };
    for (Index j = 0; j < n; ++j) {
        pool.checkpoint(1 + graph.degree(tree.node[j]));
        for (const Index u : graph.neighbours(tree.node[j])) {
            const Index i = place[u];
            if (i < j) continue;
            const Index previous = std::exchange(latest_in_row[i], j);
            if (previous >= first_below[j]) continue;  // not a leaf
            change[j] += graph.weight[u];
            change[previous < 0 ? i : unfinished_ancestor(previous)] -= graph.weight[u];
        }
        border[j] = static_cast<Index>(change[j]);
        if (const Index above = tree.parent[j]; above >= 0) {
            ancestor[j] = above;
            change[above] += change[j];
            first_below[above] = std::min(first_below[above], first_below[j]);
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

EliminationTree elimination_tree(const NodeGraph& graph, std::span<const Index> order, const JobPool& pool) {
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
        tree.flops += elimination_flops(pivots, tree.border[j]);
        depth[j] = pivots + (tree.parent[j] < 0 ? 0 : depth[tree.parent[j]]);
        tree.height = std::max(tree.height, depth[j]);
    }
    return tree;
}

}  // namespace krylith
