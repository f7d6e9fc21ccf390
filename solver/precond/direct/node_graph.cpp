#include "solver/precond/direct/node_graph.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "kernels/portable/hash.hpp"
#include "solver/precond/direct/job_pool.hpp"

namespace krylith {
namespace {

void list_closed_adjacency(const SymmetricPattern& pattern, Index i, std::vector<Index>& list) {
    list.resize(pattern.stored(i).size() + pattern.mirrored(i).size());
    std::ranges::merge(pattern.stored(i), pattern.mirrored(i), list.begin());
    if (const auto at = std::ranges::lower_bound(list, i); at == list.end() || *at != i) list.insert(at, i);
}

// For each unknown, the first one with the same closed adjacency, which must be itself or a neighbour.
std::vector<Index> first_twins(const SymmetricPattern& pattern, int threads) {
    const Index n = pattern.rows();
    std::vector<std::uint32_t> key(n), checksum(n);
    for (Index i = 0; i < n; ++i) key[i] = static_cast<std::uint32_t>(scramble(i));
    share_range(n, threads, [&](Index first, Index last, const JobPool& pool) {
        for (Index i = first; i < last; ++i) {
            pool.checkpoint(pattern.length_of(i));
            std::uint32_t sum = key[i];
            pattern.for_each_column(i, [&](Index j) { sum += j == i ? 0 : key[j]; });
            checksum[i] = sum;
        }
    });
    std::vector<Index> twin(n);
    share_range(n, threads, [&](Index first, Index last, const JobPool& pool) {
        std::vector<Index> mine, theirs;
        const auto are_twins = [&](Index i, Index j) {
            if (std::ranges::equal(pattern.stored(i), pattern.stored(j)) &&
                std::ranges::equal(pattern.mirrored(i), pattern.mirrored(j)))
                return true;
            list_closed_adjacency(pattern, i, mine);
            list_closed_adjacency(pattern, j, theirs);
            return mine == theirs;
        };
        for (Index i = first; i < last; ++i) {
            pool.checkpoint(pattern.length_of(i));
            Index match = i;
            for (const auto columns : {pattern.stored(i), pattern.mirrored(i)})
                for (auto j = columns.begin(); j != columns.end() && *j < match; ++j)
                    if (checksum[*j] == checksum[i]) match = *j;
            twin[i] = match != i && are_twins(i, match) ? match : i;
        }
    });
    return twin;
}

// Twins stay so only if their partners are twins too. Otherwise pairs could chain nodes together without end.
std::vector<Index> split_twins_by_partner(const std::vector<Index>& twin, std::span<const Index> partners) {
    const auto n = static_cast<Index>(twin.size());
    std::vector<Index> split(n), first_unpaired(n, -1);
    std::unordered_map<std::int64_t, Index> first_paired;
    for (Index i = 0; i < n; ++i) {
        const Index own = twin[i], other = twin[partners[i]];
        if (own == other) {
            if (first_unpaired[own] < 0) first_unpaired[own] = i;
            split[i] = first_unpaired[own];
        } else if (other == twin[partners[own]]) {
            split[i] = own;
        } else {
            split[i] = first_paired.try_emplace(std::int64_t{own} * n + other, i).first->second;
        }
    }
    return split;
}

}  // namespace

CompressedGraph compress_pattern(const SymmetricPattern& pattern, std::span<const Index> partners,
                                 int threads) {
    threads = threads_for_pass(pattern.entries(), threads);
    std::vector<Index> twin = first_twins(pattern, threads);
    if (!partners.empty()) twin = split_twins_by_partner(twin, partners);

    CompressedGraph compressed;
    NodeGraph& graph = compressed.graph;
    std::vector<Index>& node_of = compressed.node_of;
    std::vector<Index> leader;
    node_of.resize(pattern.rows());
    for (Index i = 0; i < pattern.rows(); ++i) {
        node_of[i] = twin[i] == i ? static_cast<Index>(leader.size()) : node_of[twin[i]];
        if (twin[i] == i) leader.push_back(i);
    }
    graph.weight.resize(leader.size());
    for (const Index v : node_of) ++graph.weight[v];
    if (!partners.empty())
        for (const Index i : leader) compressed.partner.push_back(node_of[partners[i]]);

    const auto for_each_edge = [&](const auto& visit) {
        share_range(graph.nodes(), threads, [&](Index first, Index last, const JobPool& pool) {
            for (Index v = first; v < last; ++v) {
                const Index i = leader[v], partner = compressed.partner_of(v);
                pool.checkpoint(pattern.length_of(i));
                Index count = 0;
                pattern.for_each_column(i, [&](Index j) {
                    if (twin[j] == j && j != i && node_of[j] != partner) visit(v, count++, node_of[j]);
                });
                if (partner != v) visit(v, count, partner);
            }
        });
    };
    graph.start.resize(leader.size() + 1);
    for_each_edge([&](Index v, Index k, Index) { graph.start[v + 1] = k + 1; });
    std::partial_sum(graph.start.begin(), graph.start.end(), graph.start.begin());
    graph.adjacent.resize(graph.start.back());
    for_each_edge([&](Index v, Index k, Index u) { graph.adjacent[graph.start[v] + k] = u; });
    return compressed;
}

}  // namespace krylith
