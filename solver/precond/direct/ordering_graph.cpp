#include "solver/precond/direct/ordering_graph.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace krylith {
namespace {

// Whether at most so many are in only one of two rising lists.
bool differ_by_at_most(std::span<const Index> a, std::span<const Index> b, std::ptrdiff_t most) {
    if (std::abs(std::ssize(a) - std::ssize(b)) > most) return false;
    auto i = a.begin(), j = b.begin();
    while (i != a.end() && j != b.end()) {
        if (*i == *j) {
            ++i, ++j;
            continue;
        }
        if (--most < 0) return false;
        ++(*i < *j ? i : j);
    }
    return (a.end() - i) + (b.end() - j) <= most;
}

// For each node, an earlier neighbour with nearly the same list, or else itself.
std::vector<Index> first_near_twins(const CompressedGraph& compressed, JobPool& pool) {
    constexpr Index least_degree = 24, tries = 6;
    const NodeGraph& graph = compressed.graph;
    std::vector<Index> twin(graph.nodes());
    pool.share_range(graph.nodes(), pool.parts_for(graph.links), [&](Index first, Index last) {
        for (Index v = first; v < last; ++v) {
            twin[v] = v;
            if (graph.degree[v] < least_degree || compressed.partner_of(v) != v) continue;
            pool.checkpoint(graph.degree[v]);
            for (const Index u : graph.neighbours(v).first(tries))
                if (u < twin[v] && compressed.partner_of(u) == u &&
                    differ_by_at_most(graph.neighbours(v), graph.neighbours(u), graph.degree[v] / 4))
                    twin[v] = u;
        }
    });
    return twin;
}

}  // namespace

OrderingGraph::OrderingGraph(const CompressedGraph& compressed, JobPool& pool) : compressed_(compressed) {
    const NodeGraph& full = compressed.graph;
    const double dense_degree = 10 * std::sqrt(full.nodes());  // as in AMD
    const std::vector<Index> twin = first_near_twins(compressed, pool);
    std::vector<Index> vertex_of(full.nodes(), -1);
    Index n = 0;
    for (Index v = 0; v < full.nodes(); ++v) {
        const Index partner = compressed.partner_of(v), leader = twin[v];
        if (partner < v) continue;
        if (std::max(full.degree[v], full.degree[partner]) > dense_degree)
            dense_.push_back(v);
        else  // likeness is not passed on, or a group could grow without end
            vertex_of[v] = vertex_of[partner] =
                twin[leader] == leader && vertex_of[leader] >= 0 ? vertex_of[leader] : n++;
    }
    std::ranges::stable_sort(dense_, {}, [&](Index v) { return full.degree[v]; });
    // A few near twins are not worth a copy of the graph.
    is_reduced_ = !dense_.empty() || !compressed.partner.empty() || n < full.nodes() - full.nodes() / 8;
    if (!is_reduced_) return;

    graph_.weight.resize(n);
    member_start_.resize(n + std::size_t{2});
    for (Index v = 0; v < full.nodes(); ++v) {
        if (vertex_of[v] < 0) continue;
        graph_.weight[vertex_of[v]] += full.weight[v];
        ++member_start_[vertex_of[v] + 2];
    }
    std::partial_sum(member_start_.begin(), member_start_.end(), member_start_.begin());
    members_.resize(member_start_.back());
    for (Index v = 0; v < full.nodes(); ++v)
        if (vertex_of[v] >= 0) members_[member_start_[vertex_of[v] + 1]++] = v;

    const auto most_links = [&](Index k) {
        std::int64_t sum = 0;
        for (const Index v : members_of(k)) sum += full.degree[v];
        return std::min<std::int64_t>(sum, n);
    };
    graph_.link(pool, most_links, [&] {
        return [&, is_listed = std::vector<bool>(n)](Index k, Index* list) mutable {
            Index* end = list;
            for (const Index v : members_of(k))
                for (const Index u : full.neighbours(v)) {
                    const Index to = vertex_of[u];
                    if (to < 0 || to == k || is_listed[to]) continue;
                    is_listed[to] = true;
                    *end++ = to;
                }
            for (const Index to : std::span(list, end)) is_listed[to] = false;
            return end;
        };
    });
}

std::vector<Index> OrderingGraph::expand(std::span<const Index> order) const {
    if (!is_reduced_) return {order.begin(), order.end()};
    std::vector<Index> nodes;
    nodes.reserve(compressed_.graph.nodes());
    for (const Index k : order)
        for (const Index v : members_of(k)) nodes.push_back(v);
    for (const Index v : dense_) {
        nodes.push_back(v);
        if (compressed_.partner_of(v) != v) nodes.push_back(compressed_.partner_of(v));
    }
    return nodes;
}

}  // namespace krylith
