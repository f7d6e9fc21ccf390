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
                interruption_point(1 + graph.degree[v]);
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

// The size of factorisation, in operations, from which nested dissection pays. It may save half of them, so
// this is what one core does in twice the time that dissecting takes.
double dissection_cost_in_flops(const NodeGraph& graph) {
    if (graph.links > most_per_rank) return std::numeric_limits<double>::infinity();
    constexpr double per_edge = 500, per_node = 4000;
    return (per_edge * graph.links + per_node * graph.nodes()) * std::log2(2.0 + graph.nodes());
}

// A tree that is much shallower is worth a few more operations, since a GPU goes level by level.
EliminationTree better_elimination(EliminationTree dissected, EliminationTree greedy) {
    const double handicap = dissected.height < greedy.height / 2 ? 1.25 : 1;
    return std::move(dissected.flops < handicap * greedy.flops ? dissected : greedy);
}

EliminationTree cheapest_elimination(const CompressedGraph& compressed, TreeShape shape, JobPool& pool) {
    const OrderingGraph ordering(compressed, pool);
    const NodeGraph& graph = ordering.graph();
    const auto tree_for = [&](std::span<const Index> order) {
        return elimination_tree(compressed.graph, ordering.expand(order), pool);
    };
    const auto order_greedily = [&] { return tree_for(minimum_fill_order(graph, graph.nodes(), pool)); };
    const auto dissect = [&] {
        const NestedDissection dissection(graph, pool);
        pool.run();
        return tree_for(dissection.order());
    };
    const double dissection_cost = dissection_cost_in_flops(graph);
    if (shape == TreeShape::shallow && std::isfinite(dissection_cost)) return dissect();

    const WidestLevel widest = find_widest_level(graph);
    const double width_squared = widest.unknowns * widest.unknowns;
    constexpr double flops_of_a_small_mesh = 5e10;  // on which minimum fill is quick, and may well win

    // Dissection wins on a thick mesh. If its factors are cheap after all, the graph was more like a tree.
    if (widest.of_mesh && width_squared * widest.unknowns > dissection_cost + flops_of_a_small_mesh) {
        EliminationTree dissected = dissect();
        if (dissected.flops > dissection_cost) return dissected;
        return better_elimination(std::move(dissected), order_greedily());
    }

    // Threads that would be idle start on the dissection, in case it is needed, unless even a band is cheap.
    std::optional<NestedDissection> dissection;
    const double band_flops = 2 * width_squared * static_cast<double>(compressed.node_of.size());
    if (pool.threads() > 1 && band_flops > dissection_cost) dissection.emplace(graph, pool);
    EliminationTree greedy;
    pool.add(std::numeric_limits<double>::max(), [&] {
        greedy = order_greedily();
        if (greedy.flops <= dissection_cost)
            pool.cancel();
        else if (!dissection)
            dissection.emplace(graph, pool);
    });
    pool.run();
    if (greedy.flops <= dissection_cost) return greedy;
    return better_elimination(tree_for(dissection->order()), std::move(greedy));
}

}  // namespace

AssemblyTree analyse_fronts(const HostMatrix& A, int threads, std::span<const Index> partners,
                            TreeShape shape) {
    JobPool pool(JobPool(threads).parts_for(20.0 * A.entries()));
    auto compressed =
        std::make_shared<const CompressedGraph>(compress_pattern(SymmetricPattern(A, pool), partners, pool));
    const EliminationTree nodes = cheapest_elimination(*compressed, shape, pool);
    AssemblyTree tree = amalgamate(*compressed, nodes, shape);
    tree.graph = std::move(compressed);
    return tree;
}

}  // namespace krylith
