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
    SeparatorSearch(const WeightedGraph& graph, const JobPool& pool)
        : pool_(pool), finest_vertices_(graph.vertices()), refinement_(graph.vertices()) {}

    // Trial 0 branches into the others, once, at the first level that is small beside the finest.
    Separation separate(const WeightedGraph& graph, int trial = 0) {
        const Index n = graph.vertices();
        pool_.checkpoint(n);
        if (trial == 0 && finest_vertices_ >= fewest_for_trials &&
            n <= std::max(finest_vertices_ / 20, fewest_for_trials / 8))
            return cheapest(trials, [&](int k) { return separate(graph, k + 1); });
        std::optional<CoarseGraph> coarse = coarsen_in_clusters(graph, coarsest_vertices, trial, pool_);
        if (!coarse)
            return cheapest(seeds, [&](int k) {
                return refinement_.grow(graph,
                                        static_cast<Index>(scramble(std::uint64_t{seeds} * trial + k) % n));
            });

        const Separation rough = separate(coarse->graph, trial);
        Separation fine{std::vector<std::uint8_t>(n), {}, rough.weight};
        for (Index v = 0; v < n; ++v) {
            fine.side[v] = rough.side[coarse->vertex_of[v]];
            if (fine.side[v] == Separation::between) fine.separator.push_back(v);
        }
        pool_.checkpoint(n);
        refinement_.refine(graph, fine);
        return fine;
    }

private:
    static constexpr Index coarsest_vertices = 30, fewest_for_trials = 2000;
    static constexpr int seeds = 2;  // from which a side of the coarsest graph is grown
    static constexpr int trials =
        4;  // of the small levels, which decide the separator's course and cost little

    template <class Try>
    static Separation cheapest(int count, const Try& attempt) {
        Separation best = attempt(0);
        for (int k = 1; k < count; ++k)
            if (Separation next = attempt(k); next.cost() < best.cost()) best = std::move(next);
        return best;
    }

    const JobPool& pool_;
    Index finest_vertices_;
    SeparatorRefinement refinement_;
};

}  // namespace

Separation find_separator(const WeightedGraph& graph, const JobPool& pool) {
    return SeparatorSearch(graph, pool).separate(graph);
}

}  // namespace krylith
