#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "solver/precond/direct/job_pool.hpp"
#include "solver/precond/direct/symmetric_pattern.hpp"
#include "solver/precond/direct/unfilled_vector.hpp"

namespace krylith {

// An undirected graph with no loops, whose nodes each stand for some unknowns. There may be gaps between the
// nodes' lists, so that threads can write them without counting first.
template <class Link>
struct LinkedNodes {
    std::vector<Index> weight;  // the number of unknowns
    UnfilledVector<std::int64_t> start;
    UnfilledVector<Index> degree;
    UnfilledVector<Link> adjacent;
    double links = 0;  // the sum of the degrees

    Index nodes() const { return static_cast<Index>(weight.size()); }
    std::int64_t total_weight() const {
        return std::accumulate(weight.begin(), weight.end(), std::int64_t{0});
    }
    std::span<const Link> neighbours(Index v) const {
        return {adjacent.data() + start[v], static_cast<std::size_t>(degree[v])};
    }

    // Once the weights are set. Each thread makes a lister, which is given a node and room for
    // most_links(node), writes the node's list there, and returns its end.
    template <class MostLinks, class MakeLister>
    void link(JobPool& pool, const MostLinks& most_links, const MakeLister& make_lister) {
        start.resize(nodes());
        degree.resize(nodes());
        std::int64_t room = 0;
        for (Index v = 0; v < nodes(); ++v) start[v] = std::exchange(room, room + most_links(v));
        adjacent.resize(room);
        const int parts = pool.parts_for(static_cast<double>(room));
        std::vector<Index> first(parts + 1, nodes());
        for (int part = 0; part < parts; ++part)
            first[part] =
                static_cast<Index>(std::ranges::lower_bound(start, room * part / parts) - start.begin());
        pool.share(parts, [&](int part) {
            if (first[part] == first[part + 1]) return;
            auto list = make_lister();
            Link *next = adjacent.data() + start[first[part]], *reported = next;
            for (Index v = first[part]; v < first[part + 1]; ++v) {
                Link* const own = std::exchange(next, list(v, next));
                start[v] = own - adjacent.data();
                degree[v] = static_cast<Index>(next - own);
                if (v % 256 == 0) pool.checkpoint(256.0 + (next - std::exchange(reported, next)));
            }
        });
        links = static_cast<double>(std::accumulate(degree.begin(), degree.end(), std::int64_t{0}));
    }
};

using NodeGraph = LinkedNodes<Index>;

struct CompressedGraph {
    NodeGraph graph;             // the lists rise, apart from a partner at the end
    std::vector<Index> node_of;  // each unknown
    // Empty, or the node that holds the partners of each node's unknowns. The two are made neighbours.
    std::vector<Index> partner;

    Index partner_of(Index v) const { return partner.empty() ? v : partner[v]; }
};

// Unknowns with the same closed adjacency become one node (Ashcraft, SIAM J. Sci. Comput. 16, 1995).
CompressedGraph compress_pattern(const SymmetricPattern& pattern, std::span<const Index> partners,
                                 JobPool& pool);

}  // namespace krylith
