// Multilevel separators: coarsen the graph, separate the coarsest one, and refine at each level on the way
// back (Hendrickson and Rothberg, SIAM J. Sci. Comput. 20, 1998).
#include "solver/precond/direct/vertex_separator.hpp"

#include <algorithm>
#include <utility>

#include "kernels/portable/hash.hpp"
#include "solver/precond/direct/separator_coarsening.hpp"

namespace krylith {
namespace {

class SeparatorSearch {
public:
    // It branches into trials at the first level that has at most `branch_at` nodes.
    SeparatorSearch(Index nodes, Index branch_at, int trial, JobPool& pool)
        : pool_(pool), branch_at_(branch_at), trial_(trial), refinement_(nodes) {}

    template <class Link>
    Separation separate(const LinkedNodes<Link>& graph) {
        const Index n = graph.nodes();
        pool_.checkpoint(n);
        if (n <= branch_at_) return best_of_trials(graph);
        std::optional<ClusterGraph> coarse = coarsen_in_clusters(graph, coarsest_nodes, trial_, pool_);
        if (!coarse) return best_grown(graph);

        const Separation rough = separate(coarse->graph);
        Separation fine{std::vector<std::uint8_t>(n), {}, rough.weight};
        for (Index v = 0; v < n; ++v) {
            fine.side[v] = rough.side[coarse->cluster_of[v]];
            if (fine.side[v] == Separation::between) fine.separator.push_back(v);
        }
        pool_.checkpoint(n);
        refinement_.refine(graph, fine);
        return fine;
    }

private:
    static constexpr Index coarsest_nodes = 30;

    // The small levels decide the separator's course, and cost little.
    template <class Link>
    Separation best_of_trials(const LinkedNodes<Link>& graph) {
        std::array<Separation, 4> found;
        const auto count = static_cast<Index>(found.size());
        pool_.share_range(count, std::min(count, pool_.parts_for(20 * graph.links)),
                          [&](Index first, Index last) {
                              for (Index k = first; k < last; ++k)
                                  found[k] = SeparatorSearch(graph.nodes(), 0, k + 1, pool_).separate(graph);
                          });
        return std::move(*std::ranges::min_element(found, {}, &Separation::cost));
    }

    // A node that outweighs the others by far is an end of a band, and the side must grow from there.
    template <class Link>
    Separation best_grown(const LinkedNodes<Link>& graph) {
        const auto heaviest = std::ranges::max_element(graph.weight);
        const auto random_node = [&](int k) {
            return static_cast<Index>(scramble(2ULL * trial_ + k) % graph.nodes());
        };
        if (*heaviest > graph.total_weight() / 4)
            return refinement_.grow(graph, static_cast<Index>(heaviest - graph.weight.begin()));
        Separation one = refinement_.grow(graph, random_node(0)),
                   other = refinement_.grow(graph, random_node(1));
        return std::move(other.cost() < one.cost() ? other : one);
    }

    JobPool& pool_;
    Index branch_at_;
    int trial_;
    SeparatorRefinement refinement_;
};

}  // namespace

Separation find_separator(const NodeGraph& graph, JobPool& pool) {
    constexpr Index fewest_for_trials = 2000;
    const Index n = graph.nodes(),
                branch_at = n < fewest_for_trials ? 0 : std::max(n / 20, fewest_for_trials / 8);
    return SeparatorSearch(n, branch_at, 0, pool).separate(graph);
}

// All that lies before the band is one node, and so is all after it (Chevalier and Pellegrini, Parallel
// Computing 34, 2008).
std::vector<Index> find_separator_in_band(const NodeGraph& graph, std::span<const Index> level_start,
                                          JobPool& pool) {
    const Index first = level_start.front(), n = level_start.back() - first, before = n, after = n + 1;
    const Index first_level_end = level_start[1] - first,
                last_level = level_start[level_start.size() - 2] - first;
    NodeGraph band;
    band.weight.assign(graph.weight.begin() + first, graph.weight.begin() + first + n);
    band.weight.resize(n + 2, static_cast<Index>(band.total_weight()));
    const auto list = [&](Index v, Index* end) {
        if (v >= n) {
            for (Index u = v == before ? 0 : last_level; u < (v == before ? first_level_end : n); ++u)
                *end++ = u;
            return end;
        }
        for (const Index u : graph.neighbours(first + v))
            if (u >= first && u < first + n) *end++ = u - first;
        if (v < first_level_end) *end++ = before;
        if (v >= last_level) *end++ = after;
        return end;
    };
    band.link(
        pool, [&](Index v) { return v < n ? graph.degree[first + v] + 2 : n; }, [&] { return list; });

    Separation found = find_separator(band, pool);
    if (found.side[before] + found.side[after] != 1) return {};
    for (Index& v : found.separator) v += first;
    return std::move(found.separator);
}

}  // namespace krylith
