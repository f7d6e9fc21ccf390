#include "solver/precond/direct/separator_coarsening.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/portable/hash.hpp"

namespace krylith {
namespace {

std::int32_t strength_of(Index) { return 1; }
std::int32_t strength_of(ClusterLink link) { return link.strength; }

// Each cluster is a ring of nodes, which starts at its leader.
struct NodeClusters {
    UnfilledVector<Index> next;
    std::vector<Index> leaders;

    template <class Visit>
    void for_members(Index cluster, const Visit& visit) const {
        Index v = leaders[cluster];
        do {
            visit(v);
            v = next[v];
        } while (v != leaders[cluster]);
    }
    void insert(Index v, Index leader) { next[v] = std::exchange(next[leader], v); }
};

// Each free node of [first, last) in turn takes its most strongly tied free neighbours in that range, light
// ones first. Returns the leaders.
template <class Link>
std::vector<Index> cluster_range(const LinkedNodes<Link>& graph, Index first, Index last,
                                 std::int64_t heaviest, int size, std::uint64_t seed, NodeClusters& clusters,
                                 const JobPool& pool) {
    const Index n = last - first;
    // Zero once a node is taken, and past the end. Without the jitter, clusters would line up on a grid.
    std::vector<float> appeal(n + 1);
    for (Index k = 0; k < n; ++k)
        appeal[k] = static_cast<float>(1 + 0.1 * random_number(seed + n, k)) /
                    static_cast<float>(graph.weight[first + k]);

    std::vector<Index> leaders;
    leaders.reserve(n / 2);
    const auto offset = static_cast<Index>(seed == 0 ? 0 : scramble(seed) % n);
    for (Index k = 0; k < n; ++k) {
        const Index v = first + (k < n - offset ? offset + k : k - (n - offset));
        if (k % 1024 == 0) pool.checkpoint(1024 * graph.links / graph.nodes());
        if (appeal[v - first] == 0) continue;
        appeal[v - first] = 0;
        leaders.push_back(clusters.next[v] = v);
        std::int64_t weight = graph.weight[v];
        for (int taken = 1; taken < size; ++taken) {
            // Positive floats compare as their bits do, so one maximum finds the rating and its node.
            std::uint64_t best = 0;
            for (const Link link : graph.neighbours(v)) {
                const auto at = std::min<std::uint32_t>(end_of(link) - first, n);
                const std::uint64_t rating =
                    std::bit_cast<std::uint32_t>(appeal[at] * static_cast<float>(strength_of(link)));
                best = std::max(best, rating << 32 | at);
            }
            const Index u = first + static_cast<Index>(best & INT32_MAX);
            if (best >> 32 == 0 || (weight += graph.weight[u]) > heaviest) break;
            appeal[u - first] = 0;
            clusters.insert(u, v);
        }
    }
    return leaders;
}

// Nodes that are left alone have no free neighbour, as round the hub of a star. Those with the same strongest
// neighbour are paired.
template <class Link>
void pair_leftovers(const LinkedNodes<Link>& graph, std::int64_t heaviest, NodeClusters& clusters) {
    std::vector<Index> waiting_at(graph.nodes(), -1);
    for (Index& v : clusters.leaders) {
        if (clusters.next[v] != v || graph.degree[v] == 0 || graph.weight[v] > heaviest / 2) continue;
        Index& waiting = waiting_at[end_of(
            std::ranges::max(graph.neighbours(v), {}, [](Link link) { return strength_of(link); }))];
        if (waiting < 0)
            waiting = v;
        else
            clusters.insert(std::exchange(v, -1), std::exchange(waiting, -1));
    }
    std::erase(clusters.leaders, -1);
}

template <class Link>
NodeClusters cluster_nodes(const LinkedNodes<Link>& fine, Index goal, std::uint64_t seed, JobPool& pool) {
    const Index n = fine.nodes();
    const int size = n < 4 * goal ? 2 : fine.links < 16.0 * n ? 3 : 4;
    const std::int64_t heaviest = 2 * divide_up<std::int64_t>(fine.total_weight(), goal);

    // Neighbours have close numbers, so a few ranges can go side by side. The threads do not set how many.
    const int ranges = std::clamp(n / 40'000, 1, 8);
    const auto cut = [&](std::int64_t range) { return static_cast<Index>(n * range / ranges); };
    NodeClusters clusters{UnfilledVector<Index>(n), {}};
    std::vector<std::vector<Index>> leaders(ranges);
    pool.share(ranges, [&](int k) {
        leaders[k] = cluster_range(fine, cut(k), cut(k + 1), heaviest, size, seed, clusters, pool);
    });
    for (const std::vector<Index>& some : leaders)
        clusters.leaders.insert(clusters.leaders.end(), some.begin(), some.end());

    if (std::ssize(clusters.leaders) > n - n / 4) pair_leftovers(fine, heaviest, clusters);
    return clusters;
}

template <class Link>
ClusterGraph contract_clusters(const LinkedNodes<Link>& fine, const NodeClusters& clusters, JobPool& pool) {
    const auto count = static_cast<Index>(clusters.leaders.size());
    ClusterGraph coarse;
    coarse.cluster_of.resize(fine.nodes());
    coarse.graph.weight.resize(count);
    UnfilledVector<Index> fine_links(count);
    pool.share_range(count, pool.parts_for(4.0 * fine.nodes()), [&](Index first, Index last) {
        for (Index c = first; c < last; ++c) {
            fine_links[c] = 0;
            clusters.for_members(c, [&](Index v) {
                coarse.cluster_of[v] = c;
                coarse.graph.weight[c] += fine.weight[v];
                fine_links[c] += fine.degree[v];
            });
        }
    });
    const Index* const cluster_of = coarse.cluster_of.data();
    coarse.graph.link(
        pool, [&](Index c) { return fine_links[c]; },
        [&] {
            return [&, ties = std::vector<std::int32_t>(count)](Index c, ClusterLink* list) mutable {
                std::int32_t* const tie = ties.data();
                ClusterLink* end = list;
                tie[c] = 1;  // so that it does not reach itself
                clusters.for_members(c, [&](Index v) {
                    // No branch here, since none could be predicted.
                    for (const Link link : fine.neighbours(v)) {
                        const Index to = cluster_of[end_of(link)];
                        const std::int32_t so_far = tie[to];
                        tie[to] = so_far + strength_of(link);
                        end->to = to;
                        end += so_far == 0 ? 1 : 0;
                    }
                });
                tie[c] = 0;
                for (ClusterLink& link : std::span(list, end)) link.strength = std::exchange(tie[link.to], 0);
                return end;
            };
        });
    return coarse;
}

}  // namespace

template <class Link>
std::optional<ClusterGraph> coarsen_in_clusters(const LinkedNodes<Link>& fine, Index goal, std::uint64_t seed,
                                                JobPool& pool) {
    const Index n = fine.nodes();
    if (n <= goal) return {};
    const NodeClusters clusters = cluster_nodes(fine, goal, seed, pool);
    if (std::ssize(clusters.leaders) >= n - n / 10) return {};
    return contract_clusters(fine, clusters, pool);
}

template std::optional<ClusterGraph> coarsen_in_clusters(const NodeGraph&, Index, std::uint64_t, JobPool&);
template std::optional<ClusterGraph> coarsen_in_clusters(const LinkedNodes<ClusterLink>&, Index,
                                                         std::uint64_t, JobPool&);

}  // namespace krylith
