#include "solver/precond/direct/nested_dissection.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <omp.h>

#include "solver/precond/direct/minimum_fill.hpp"
#include "solver/precond/direct/vertex_separator.hpp"

namespace krylith {
namespace {

constexpr Index most_leaf_nodes = 120;
constexpr Index fewest_shared_nodes = 2000;  // one thread does all the pieces of a smaller graph

std::span<const Index> links_in(const NodeGraph* graph, Index v) { return graph->neighbours(v); }
std::span<const WeightedGraph::Edge> links_in(const WeightedGraph* graph, Index v) {
    return graph->edges_of(v);
}
Index end_of_link(Index neighbour) { return neighbour; }
Index end_of_link(WeightedGraph::Edge edge) { return edge.to; }

}  // namespace

NestedDissection::NestedDissection(const NodeGraph& graph, JobPool& pool, int threads)
    : graph_(graph), pool_(pool), order_(graph.nodes()), leaf_numbers_(std::max(threads, 1)) {
    std::iota(order_.begin(), order_.end(), 0);
    pool.add(graph.nodes(), [this] { hand_out(split(&graph_, 0, {}), graph_.nodes()); });
}

void NestedDissection::hand_out(std::vector<Piece> pieces, Index all_nodes) {
    for (Piece& piece : pieces) {
        const Index nodes = piece.nodes;
        if (all_nodes < fewest_shared_nodes)
            dissect(std::move(piece));
        else
            pool_.add(nodes, [this, own = std::move(piece)]() mutable { dissect(std::move(own)); });
    }
}

void NestedDissection::dissect(Piece piece) {
    if (piece.graph.vertices() == 0) return order_leaf(piece.first, piece.nodes);
    const Separation separation = find_separator(piece.graph, pool_);
    // A piece that is nearly a clique has no separator, and peeling it would take quadratic time.
    if (20 * std::min(separation.weight[0], separation.weight[1]) < piece.graph.total_weight())
        return order_leaf(piece.first, piece.nodes);
    std::vector<Piece> pieces = split(&piece.graph, piece.first, separation.separator);
    piece.graph = {};
    hand_out(std::move(pieces), piece.nodes);
}

// The components that the separator leaves. Each is numbered breadth first, which keeps neighbours close in
// memory.
template <class Graph>
std::vector<NestedDissection::Piece> NestedDissection::split(const Graph* graph, Index first,
                                                             const std::vector<Index>& separator) {
    constexpr Index unseen = -1, removed = -2;
    const auto n = static_cast<Index>(graph->weight.size());
    std::vector<Index> number(n, unseen), sequence;
    sequence.reserve(n);
    for (const Index v : separator) number[v] = removed;

    std::vector<Piece> pieces;
    WeightedGraph part;
    auto edges_left = static_cast<std::size_t>(graph->start.back());
    for (Index root = 0; root < n; ++root) {
        if (number[root] != unseen) continue;
        const auto begin = static_cast<Index>(sequence.size());
        number[root] = 0;
        sequence.push_back(root);
        part.edges.clear();
        part.edges.reserve(edges_left);
        part.weight.clear();
        part.start.assign(1, 0);
        for (std::size_t k = begin; k < sequence.size(); ++k) {
            const Index v = sequence[k];
            pool_.checkpoint(1.0 + graph->start[v + 1] - graph->start[v]);
            for (const auto link : links_in(graph, v)) {
                const Index u = end_of_link(link);
                if (number[u] == unseen) {
                    number[u] = static_cast<Index>(sequence.size()) - begin;
                    sequence.push_back(u);
                }
                if (number[u] != removed) part.edges.push_back({number[u], 1});
            }
            part.add_vertex(graph->weight[v]);
        }
        const Index nodes = part.vertices();
        edges_left -= part.edges.size();
        if (nodes > most_leaf_nodes)  // one that needs little of the room is copied out
            pieces.push_back(
                {first + begin, nodes, nodes > n / 4 ? std::exchange(part, {}) : WeightedGraph(part)});
        else if (!pieces.empty() && pieces.back().nodes + nodes <= most_leaf_nodes)
            pieces.back().nodes += nodes;
        else
            pieces.push_back({first + begin, nodes, {}});
    }
    sequence.insert(sequence.end(), separator.begin(), separator.end());
    for (Index& v : sequence) v = order_[first + v];
    std::ranges::copy(sequence, order_.begin() + first);
    return pieces;
}

// The separators round a leaf are its halo.
void NestedDissection::order_leaf(Index first, Index count) {
    std::vector<Index>& number = leaf_numbers_[omp_get_thread_num()];
    number.resize(graph_.nodes(), -1);
    std::vector<Index> nodes(order_.begin() + first, order_.begin() + first + count);
    for (Index k = 0; k < count; ++k) number[nodes[k]] = k;

    NodeGraph leaf;
    std::vector<std::int64_t> next_in_halo;  // first the counts
    for (Index k = 0; k < count; ++k) {
        for (const Index u : graph_.neighbours(nodes[k])) {
            if (number[u] < 0) {
                number[u] = static_cast<Index>(nodes.size());
                nodes.push_back(u);
                next_in_halo.push_back(0);
            }
            if (number[u] >= count) ++next_in_halo[number[u] - count];
            leaf.adjacent.push_back(number[u]);
        }
        leaf.add_node(graph_.weight[nodes[k]]);
    }
    for (Index k = count; k < std::ssize(nodes); ++k) {
        leaf.weight.push_back(graph_.weight[nodes[k]]);
        leaf.start.push_back(leaf.start[k] + std::exchange(next_in_halo[k - count], leaf.start[k]));
    }
    leaf.adjacent.resize(leaf.start.back());
    for (Index k = 0; k < count; ++k)
        for (const Index u : leaf.neighbours(k))
            if (u >= count) leaf.adjacent[next_in_halo[u - count]++] = k;
    for (const Index v : nodes) number[v] = -1;

    for (const Index k : minimum_fill_order(std::move(leaf), count, pool_)) order_[first++] = nodes[k];
}

}  // namespace krylith
