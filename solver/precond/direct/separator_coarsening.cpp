#include "solver/precond/direct/separator_coarsening.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/portable/hash.hpp"

namespace krylith {
namespace {

struct VertexClusters {
    std::vector<Index> start{0}, member;

    Index count() const { return static_cast<Index>(start.size()) - 1; }
};

// Each free vertex in turn takes its most strongly tied free neighbours, light ones first.
VertexClusters cluster_heavy_edges(const WeightedGraph& graph, std::int64_t heaviest, int size,
                                   std::uint64_t seed, const JobPool& pool) {
    const Index n = graph.vertices();
    // Zero once a vertex is taken. Without the jitter, clusters would line up on a regular grid.
    std::vector<float> appeal(n);
    for (Index v = 0; v < n; ++v)
        appeal[v] = static_cast<float>((1 + 0.1 * random_number(seed + n, v)) / graph.weight[v]);

    VertexClusters clusters;
    clusters.member.reserve(n);
    const auto first = static_cast<Index>(seed == 0 ? 0 : scramble(seed) % n);
    for (Index k = 0; k < n; ++k) {
        const Index v = k < n - first ? first + k : k - (n - first);
        if (k % 1024 == 0) pool.checkpoint(1024.0 * static_cast<double>(graph.edges.size()) / n);
        if (appeal[v] == 0) continue;
        std::int64_t weight = 0;
        for (Index next = v, taken = 1;; ++taken) {
            appeal[next] = 0;
            weight += graph.weight[next];
            clusters.member.push_back(next);
            if (taken == size) break;
            // Positive floats compare as their bits do, so one maximum finds the rating and its vertex.
            std::uint64_t best = 0;
            for (const auto& [u, strength] : graph.edges_of(v)) {
                const std::uint64_t rating =
                    std::bit_cast<std::uint32_t>(appeal[u] * static_cast<float>(strength));
                best = std::max(best, rating << 32 | static_cast<std::uint32_t>(u));
            }
            next = static_cast<Index>(best & INT32_MAX);
            if (best >> 32 == 0 || weight + graph.weight[next] > heaviest) break;
        }
        clusters.start.push_back(static_cast<Index>(clusters.member.size()));
    }
    return clusters;
}

CoarseGraph contract_clusters(const WeightedGraph& fine, const VertexClusters& clusters,
                              const JobPool& pool) {
    const Index count = clusters.count();
    CoarseGraph coarse{{}, std::vector<Index>(fine.vertices())};
    for (Index c = 0; c < count; ++c)
        for (Index k = clusters.start[c]; k < clusters.start[c + 1]; ++k)
            coarse.vertex_of[clusters.member[k]] = c;

    WeightedGraph& graph = coarse.graph;
    graph.edges.reserve(fine.edges.size());
    graph.start.resize(count + 1);
    graph.weight.resize(count);
    std::vector<std::int32_t> tie(count);
    std::vector<Index> reached(count + 1);
    for (Index c = 0; c < count; ++c) {
        if (c % 1024 == 0) pool.checkpoint(1024.0 * static_cast<double>(fine.edges.size()) / count);
        Index degree = 0;
        tie[c] = 1;  // so that it does not reach itself
        for (Index k = clusters.start[c]; k < clusters.start[c + 1]; ++k) {
            graph.weight[c] += fine.weight[clusters.member[k]];
            // No branch here, since none could be predicted.
            for (const auto [u, strength] : fine.edges_of(clusters.member[k])) {
                const Index to = coarse.vertex_of[u];
                reached[degree] = to;
                degree += tie[to] == 0 ? 1 : 0;
                tie[to] += strength;
            }
        }
        tie[c] = 0;
        for (const Index to : std::span(reached).first(degree))
            graph.edges.push_back({to, std::exchange(tie[to], 0)});
        graph.start[c + 1] = graph.start[c] + degree;
    }
    return coarse;
}

}  // namespace

std::optional<CoarseGraph> coarsen_in_clusters(const WeightedGraph& fine, Index goal, std::uint64_t seed,
                                               const JobPool& pool) {
    const Index n = fine.vertices();
    if (n <= goal) return {};
    const auto degree = fine.edges.size() / n;
    const int size = n < 4 * goal ? 2 : degree < 16 ? 3 : 4;
    const VertexClusters clusters =
        cluster_heavy_edges(fine, 2 * divide_up<std::int64_t>(fine.total_weight(), goal), size, seed, pool);
    if (clusters.count() > n - n / 4) return coarsen(fine, goal, seed);  // which copes with stars
    return contract_clusters(fine, clusters, pool);
}

}  // namespace krylith
