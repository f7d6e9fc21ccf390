#include "solver/precond/direct/node_graph.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "kernels/portable/hash.hpp"

namespace krylith {
namespace {

void list_closed_adjacency(const SymmetricPattern& pattern, Index i, std::vector<Index>& list) {
    list.resize(pattern.stored(i).size() + pattern.mirrored(i).size());
    std::ranges::merge(pattern.stored(i), pattern.mirrored(i), list.begin());
    if (const auto at = std::ranges::lower_bound(list, i); at == list.end() || *at != i) list.insert(at, i);
}

// For each unknown, the first one with the same closed adjacency, which must be itself or a neighbour.
std::vector<Index> first_twins(const SymmetricPattern& pattern, JobPool& pool) {
    const Index n = pattern.rows();
    const int parts = pool.parts_for(pattern.entries());
    std::vector<std::uint32_t> key(n), checksum(n);
    for (Index i = 0; i < n; ++i) key[i] = static_cast<std::uint32_t>(scramble(i));
    pool.share_range(n, parts, [&](Index first, Index last) {
        for (Index i = first; i < last; ++i) {
            pool.checkpoint(pattern.length_of(i));
            std::uint32_t sum = key[i];
            for (const auto columns : {pattern.stored(i), pattern.mirrored(i)})
                for (const Index j : columns) sum += j == i ? 0 : key[j];
            checksum[i] = sum;
        }
    });
    std::vector<Index> twin(n);
    pool.share_range(n, parts, [&](Index first, Index last) {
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
                                 JobPool& pool) {
    std::vector<Index> twin = first_twins(pattern, pool);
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

    // A node is listed for its leader alone, since its other unknowns are neighbours too.
    std::vector<Index>& node_led = twin;
    for (Index i = 0; i < pattern.rows(); ++i) node_led[i] = twin[i] == i ? node_of[i] : -1;
    const auto list = [&](Index v, Index* end) {
        const Index partner = compressed.partner_of(v);
        pattern.for_each_column(leader[v], [&](Index j) {
            const Index u = *end = node_led[j];
            end += static_cast<int>(u >= 0) & static_cast<int>(u != v) & static_cast<int>(u != partner);
        });
        if (partner != v) *end++ = partner;
        return end;
    };
    graph.link(
        pool, [&](Index v) { return pattern.length_of(leader[v]) + 1; }, [&] { return list; });
    return compressed;
}

}  // namespace krylith
