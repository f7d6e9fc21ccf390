#include "solver/prepare/weighted_graph.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/portable/hash.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr Index none = -1;

// Vertices that are left over have no free neighbour, as round the hub of a star. Those with the same
// strongest neighbour are paired, and so are those with no neighbour at all.
void match_leftovers(const WeightedGraph& graph, std::int64_t heaviest, std::vector<Index>& mate) {
    const Index n = graph.vertices();
    std::vector<Index> waiting_at(n + 1, none);
    for (Index v = 0; v < n; ++v) {
        if (mate[v] != v || 2 * std::int64_t{graph.weight[v]} > heaviest) continue;
        const auto edges = graph.edges_of(v);
        Index& waiting =
            waiting_at[edges.empty() ? n : std::ranges::max(edges, {}, &WeightedGraph::Edge::weight).to];
        if (waiting != none) {
            mate[v] = waiting;
            mate[waiting] = v;
        }
        waiting = waiting == none ? v : none;
    }
}

// Each vertex's mate, which may be itself.
std::vector<Index> match_heavy_edges(const WeightedGraph& graph, std::int64_t heaviest, std::uint64_t seed) {
    const Index n = graph.vertices();
    std::vector<Index> mate(n, none);
    Index single = 0;
    const auto first = static_cast<Index>(seed == 0 ? 0 : scramble(seed) % n);
    for (Index k = 0; k < n; ++k) {
        const Index v = k < n - first ? first + k : k - (n - first);
        if (mate[v] != none) continue;
        Index best = v;
        double best_rating = 0;
        for (const auto& [u, strength] : graph.walk_edges_of(v)) {
            if (mate[u] != none || graph.weight[u] > heaviest - graph.weight[v]) continue;
            // Light neighbours are preferred, so that the coarse vertices grow evenly.
            // Without the jitter they would line up on a regular grid, and lead to slanting cuts.
            const double jitter = 1 + 0.1 * random_number(seed + n, GlobalIndex{v} * n + u);
            const double rating = jitter * strength / graph.weight[u];
            if (rating <= best_rating) continue;
            best = u;
            best_rating = rating;
        }
        mate[v] = best;
        mate[best] = v;
        if (best == v) ++single;
    }
    if (single > n / 4) match_leftovers(graph, heaviest, mate);
    return mate;
}

}  // namespace

std::span<const WeightedGraph::Edge> WeightedGraph::walk_edges_of(Index v) const {
    interruption_point(1 + start[v + 1] - start[v]);
    return edges_of(v);
}

std::int64_t WeightedGraph::total_weight() const {
    return std::accumulate(weight.begin(), weight.end(), std::int64_t{0});
}

WeightedGraph subgraph(const WeightedGraph& graph, std::span<const Index> vertices) {
    std::vector<Index> number(graph.vertices(), none);
    std::size_t most_edges = 0;
    for (Index k = 0; k < std::ssize(vertices); ++k) {
        number[vertices[k]] = k;
        most_edges += graph.edges_of(vertices[k]).size();
    }
    WeightedGraph part;
    part.edges.reserve(most_edges);
    for (const Index v : vertices) {
        for (const auto& [u, strength] : graph.walk_edges_of(v))
            if (number[u] != none) part.edges.push_back({number[u], strength});
        part.add_vertex(graph.weight[v]);
    }
    return part;
}

std::vector<Index> breadth_first_order(const WeightedGraph& graph) {
    std::vector<Index> order;
    order.reserve(graph.vertices());
    std::vector<bool> seen(graph.vertices());
    const auto visit = [&](Index v) {
        if (seen[v]) return;
        seen[v] = true;
        order.push_back(v);
    };
    std::size_t done = 0;
    for (Index root = 0; root < graph.vertices(); ++root)
        for (visit(root); done < order.size(); ++done)
            for (const auto& edge : graph.walk_edges_of(order[done])) visit(edge.to);
    return order;
}

std::vector<int> CoarseGraph::project(const std::vector<int>& part) const {
    std::vector<int> fine_part(vertex_of.size());
    std::ranges::transform(vertex_of, fine_part.begin(), [&](Index v) { return part[v]; });
    return fine_part;
}

std::optional<CoarseGraph> coarsen(const WeightedGraph& fine, Index goal, std::uint64_t seed) {
    if (fine.vertices() <= goal) return {};
    const std::vector<Index> mate =
        match_heavy_edges(fine, 2 * divide_up<std::int64_t>(fine.total_weight(), goal), seed);
    CoarseGraph coarse{{}, std::vector<Index>(fine.vertices())};
    Index count = 0;
    for (Index v = 0; v < fine.vertices(); ++v)
        if (mate[v] >= v) coarse.vertex_of[v] = coarse.vertex_of[mate[v]] = count++;
    if (count >= fine.vertices() - fine.vertices() / 10) return {};

    WeightedGraph& graph = coarse.graph;
    graph.edges.reserve(fine.edges.size());
    std::vector<Index> latest_edge_to(count, none);
    const auto add_edges_of = [&](Index v) {
        const Index first_edge = graph.start.back(), self = graph.vertices();
        for (const auto& [u, strength] : fine.walk_edges_of(v)) {
            const Index to = coarse.vertex_of[u];
            if (to == self) continue;
            if (latest_edge_to[to] >= first_edge) {
                graph.edges[latest_edge_to[to]].weight += strength;
            } else {
                latest_edge_to[to] = static_cast<Index>(graph.edges.size());
                graph.edges.push_back({to, strength});
            }
        }
    };
    for (Index v = 0; v < fine.vertices(); ++v) {
        if (mate[v] < v) continue;
        add_edges_of(v);
        if (mate[v] != v) add_edges_of(mate[v]);
        graph.add_vertex(fine.weight[v] + (mate[v] != v ? fine.weight[mate[v]] : 0));
    }
    return coarse;
}

}  // namespace krylith
