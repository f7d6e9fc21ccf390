#include "solver/precond/direct/ordering_graph.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solver/precond/direct/job_pool.hpp"

namespace krylith {

OrderingGraph::OrderingGraph(const CompressedGraph& compressed, int threads) : compressed_(compressed) {
    const NodeGraph& full = compressed.graph;
    const double dense_degree = 10 * std::sqrt(full.nodes());  // as in AMD
    std::vector<Index> vertex_of(full.nodes(), -1);
    for (Index v = 0; v < full.nodes(); ++v) {
        const Index partner = compressed.partner_of(v);
        if (partner < v) continue;
        if (std::max(full.degree(v), full.degree(partner)) > dense_degree) {
            dense_.push_back(v);
            continue;
        }
        vertex_of[v] = vertex_of[partner] = static_cast<Index>(kept_.size());
        kept_.push_back(v);
    }
    std::ranges::stable_sort(dense_, {}, [&](Index v) { return full.degree(v); });
    const auto n = static_cast<Index>(kept_.size());
    reduced_ = n < full.nodes();
    if (!reduced_) return;

    graph_.weight.resize(n);
    for (Index v = 0; v < full.nodes(); ++v)
        if (vertex_of[v] >= 0) graph_.weight[vertex_of[v]] += full.weight[v];
    threads = threads_for_pass(static_cast<double>(full.adjacent.size()), threads);
    const auto for_each_edge = [&](const auto& visit) {
        share_range(n, threads, [&](Index first, Index last, const JobPool& pool) {
            std::vector<Index> seen_by(n, -1);
            for (Index k = first; k < last; ++k) {
                Index count = 0;
                const auto visit_edges_of = [&](Index v) {
                    pool.checkpoint(1 + full.degree(v));
                    for (const Index u : full.neighbours(v)) {
                        const Index to = vertex_of[u];
                        if (to < 0 || to == k || seen_by[to] == k) continue;
                        seen_by[to] = k;
                        visit(k, count++, to);
                    }
                };
                visit_edges_of(kept_[k]);
                if (const Index partner = compressed.partner_of(kept_[k]); partner != kept_[k])
                    visit_edges_of(partner);
            }
        });
    };
    graph_.start.resize(n + 1);
    for_each_edge([&](Index v, Index k, Index) { graph_.start[v + 1] = k + 1; });
    std::partial_sum(graph_.start.begin(), graph_.start.end(), graph_.start.begin());
    graph_.adjacent.resize(graph_.start.back());
    for_each_edge([&](Index v, Index k, Index u) { graph_.adjacent[graph_.start[v] + k] = u; });
}

std::vector<Index> OrderingGraph::expand(std::span<const Index> order) const {
    std::vector<Index> nodes;
    nodes.reserve(compressed_.graph.nodes());
    const auto add_pair = [&](Index v) {
        nodes.push_back(v);
        if (compressed_.partner_of(v) != v) nodes.push_back(compressed_.partner_of(v));
    };
    for (const Index k : order) add_pair(kept_[k]);
    std::ranges::for_each(dense_, add_pair);
    return nodes;
}

}  // namespace krylith
