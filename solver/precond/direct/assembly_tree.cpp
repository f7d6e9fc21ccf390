// The analysis, and its choice between minimum fill and nested dissection.
#include "solver/precond/direct/assembly_tree.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "solver/precond/direct/amalgamation.hpp"
#include "solver/precond/direct/minimum_fill.hpp"
#include "solver/precond/direct/nested_dissection.hpp"
#include "solver/precond/direct/ordering_graph.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

// The widest level of a breadth-first search, in the component where it is widest. It is a separator, though
// seldom a good one, so it forecasts the cost of the factors before any order is known.
struct WidestLevel {
    double unknowns = 0;
    bool of_mesh = false;  // and not of a network in which all nodes are a few steps apart
};

WidestLevel find_widest_level(const NodeGraph& graph) {
    WidestLevel widest;
    std::vector<std::uint8_t> seen(graph.nodes());
    std::vector<Index> queue;
    for (Index root = 0; root < graph.nodes(); ++root) {
        if (seen[root] != 0) continue;
        seen[root] = 1;
        queue.assign(1, root);
        double levels = 0, width = 0;
        for (std::size_t k = 0; k < queue.size(); ++levels) {
            double unknowns = 0;
            for (const std::size_t end = queue.size(); k < end; ++k) {
                const Index v = queue[k];
                interruption_point(1 + graph.degree(v));
                unknowns += graph.weight[v];
                for (const Index u : graph.neighbours(v))
                    if (seen[u] == 0) {
                        seen[u] = 1;
                        queue.push_back(u);
                    }
            }
            width = std::max(width, unknowns);
        }
        if (width > widest.unknowns) widest = {width, 3 * levels > std::cbrt(queue.size())};
    }
    return widest;
}

// The operations that one core does in twice the time of a dissection, which can hope to save half of them.
double dissection_cost_in_flops(const NodeGraph& graph) {
    if (std::ssize(graph.adjacent) > most_per_rank) return std::numeric_limits<double>::infinity();
    constexpr double per_edge = 500, per_node = 4000;
    return (per_edge * static_cast<double>(graph.adjacent.size()) + per_node * graph.nodes()) *
           std::log2(2.0 + graph.nodes());
}

// A tree that is much shallower is worth a few more operations, since a GPU goes level by level.
EliminationTree better_elimination(EliminationTree dissected, EliminationTree greedy) {
    const double handicap = dissected.height < greedy.height / 2 ? 1.25 : 1;
    return std::move(dissected.flops < handicap * greedy.flops ? dissected : greedy);
}

EliminationTree cheapest_elimination(const CompressedGraph& compressed, int threads, TreeShape shape) {
    const OrderingGraph ordering(compressed, threads);
    const NodeGraph& graph = ordering.graph();
    threads = threads_for_pass(10.0 * static_cast<double>(graph.adjacent.size()), threads);
    const auto tree_for = [&](std::span<const Index> order, const JobPool& pool) {
        return elimination_tree(compressed.graph, ordering.expand(order), pool);
    };
    const auto order_greedily = [&](const JobPool& pool) {
        return tree_for(minimum_fill_order(graph, graph.nodes(), pool), pool);
    };
    const double dissection_cost = dissection_cost_in_flops(graph);
    JobPool pool;
    const auto dissect = [&] {
        const NestedDissection dissection(graph, pool, threads);
        pool.run(threads);
        return tree_for(dissection.order(), pool);
    };
    if (shape == TreeShape::shallow && std::isfinite(dissection_cost)) return dissect();

    const WidestLevel widest = find_widest_level(graph);
    const double width_squared = widest.unknowns * widest.unknowns;
    constexpr double flops_of_a_small_mesh = 5e10;  // on which minimum fill is quick, and may well win

    // Dissection wins on a thick mesh. If its factors are cheap after all, the graph was more like a tree.
    if (widest.of_mesh && width_squared * widest.unknowns > dissection_cost + flops_of_a_small_mesh) {
        EliminationTree dissected = dissect();
        if (dissected.flops > dissection_cost) return dissected;
        return better_elimination(std::move(dissected), order_greedily(pool));
    }

    // Threads that would be idle start on the dissection, in case it is needed, unless even a band is cheap.
    std::optional<NestedDissection> dissection;
    const double band_flops = 2 * width_squared * static_cast<double>(compressed.node_of.size());
    if (threads > 1 && band_flops > dissection_cost) dissection.emplace(graph, pool, threads);
    EliminationTree greedy;
    pool.add(std::numeric_limits<double>::max(), [&] {
        greedy = order_greedily(pool);
        if (greedy.flops <= dissection_cost)
            pool.cancel();
        else if (!dissection)
            dissection.emplace(graph, pool, threads);
    });
    pool.run(threads);
    if (greedy.flops <= dissection_cost) return greedy;
    return better_elimination(tree_for(dissection->order(), pool), std::move(greedy));
}

}  // namespace

AssemblyTree analyse_fronts(const HostMatrix& A, int threads, std::span<const Index> partners,
                            TreeShape shape) {
    const CompressedGraph compressed = compress_pattern(SymmetricPattern(A, threads), partners, threads);
    return amalgamate(compressed, cheapest_elimination(compressed, threads, shape), shape);
}

}  // namespace krylith
