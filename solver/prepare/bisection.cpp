// Multilevel bisection: coarsen the graph, split the coarsest one, and improve the cut at each level on the
// way back.
#include "solver/prepare/bisection.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/hash.hpp"
#include "solver/prepare/cut_refinement.hpp"

namespace krylith {
namespace {

constexpr Index coarsest_vertices = 60;
constexpr Index small_level_vertices = 2000;
constexpr int seeds = 4;   // from which a side of the coarsest graph is grown
constexpr int trials = 4;  // of the small levels, which decide the cut's course and cost little

struct Split {
    std::vector<int> side;
    CutScore score;
};

template <class Try>
Split best_of(int count, const Try& attempt) {
    Split best = attempt(0);
    for (int k = 1; k < count; ++k)
        if (Split next = attempt(k); next.score < best.score) best = std::move(next);
    return best;
}

struct Multilevel {
    Balance balance;
    Index finest_vertices;
    double total_weight;

    Split refine(const WeightedGraph& graph, std::vector<int> side) const {
        std::vector<Index> boundary;
        const auto is_across = [&](const WeightedGraph::Edge& edge) { return side[edge.to] == 1; };
        for (Index v = 0; v < graph.vertices(); ++v)
            if (side[v] == 0 && std::ranges::any_of(graph.edges_of(v), is_across)) boundary.push_back(v);
        // A finer level can even out what coarse vertices are too heavy to.
        const double slack = graph.vertices() < finest_vertices ? total_weight / graph.vertices() : 0;
        const auto limit = [&](double share) {
            return std::llround(share * total_weight +
                                std::max(balance.tolerance * share * total_weight, slack));
        };
        const CutScore score =
            CutRefinement(graph, side, 2)
                .refine({0, 1}, {limit(balance.share), limit(1 - balance.share)}, boundary);
        return {std::move(side), score};
    }

    // Side 0 starts as one vertex. Restoring the balance grows it greedily.
    Split grow(const WeightedGraph& graph, std::uint64_t seed) const {
        return best_of(seeds, [&](int k) {
            std::vector<int> side(graph.vertices(), 1);
            side[scramble(seed * seeds + k) % side.size()] = 0;
            return refine(graph, std::move(side));
        });
    }

    // Trial 0 branches into the others, once, at the first level that is small.
    Split split(const WeightedGraph& graph, int trial = 0) const {
        const Index n = graph.vertices();
        if (trial == 0 && n <= small_level_vertices)
            return best_of(trials, [&](int k) { return split(graph, k + 1); });
        const std::optional<CoarseGraph> coarse = coarsen(graph, coarsest_vertices, trial);
        if (!coarse) return grow(graph, trial);
        return refine(graph, coarse->project(split(coarse->graph, trial).side));
    }
};

}  // namespace

std::vector<int> bisect(const WeightedGraph& graph, const Balance& balance) {
    if (graph.vertices() == 0) return {};
    return Multilevel{balance, graph.vertices(), static_cast<double>(graph.total_weight())}.split(graph).side;
}

}  // namespace krylith
