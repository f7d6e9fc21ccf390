#include "solver/precond/direct/nested_dissection.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <omp.h>

#include "solver/precond/direct/minimum_fill.hpp"
#include "solver/precond/direct/vertex_separator.hpp"

namespace krylith {
namespace {

constexpr Index most_leaf_nodes = 200;
constexpr Index most_leaf_unknowns = 400;    // in a long one, which minimum fill would make a deep chain
constexpr Index fewest_shared_nodes = 2000;  // one thread does all the pieces of a smaller graph

}  // namespace

Index NestedDissection::Piece::level_of(Index v) const {
    return static_cast<Index>(std::ranges::upper_bound(level_start, v) - level_start.begin()) - 1;
}

Index NestedDissection::Piece::levels_spanned(const std::vector<Index>& separator) const {
    const auto [lowest, highest] = std::ranges::minmax(separator);
    return level_of(highest) - level_of(lowest) + 1;
}

NestedDissection::NestedDissection(const NodeGraph& graph, JobPool& pool)
    : graph_(graph), pool_(pool), order_(graph.nodes()), leaf_numbers_(pool.threads()) {
    std::iota(order_.begin(), order_.end(), 0);
    pool.add(graph.nodes(), [this] { hand_out(split(graph_, 0, {}), graph_.nodes(), 0); });
}

void NestedDissection::hand_out(std::vector<Piece> pieces, Index all_nodes, Index thickness) {
    for (Piece& piece : pieces) {
        const Index nodes = piece.nodes;
        piece.thickness = thickness;
        if (all_nodes < fewest_shared_nodes)
            dissect(std::move(piece));
        else
            pool_.add(nodes, [this, own = std::move(piece)]() mutable { dissect(std::move(own)); });
    }
}

void NestedDissection::dissect(Piece piece) {
    const std::vector<Index> separator =
        piece.graph.nodes() == 0 ? std::vector<Index>() : separator_of(piece);
    if (separator.empty()) return order_leaf(piece.first, piece.nodes);
    std::vector<Piece> pieces = split(piece.graph, piece.first, separator);
    piece.graph = {};
    hand_out(std::move(pieces), piece.nodes, piece.levels_spanned(separator));
}

// In a long piece, such as a time horizon, a few levels in the middle have as good a separator as any. One
// that needs most of those levels may have been cramped by them, and a large one shows that the piece is not
// long.
std::vector<Index> NestedDissection::separator_of(const Piece& piece) {
    const Index band = 8 + (piece.thickness > 0 ? 3 * piece.thickness : piece.levels() / 16);
    const Index lowest = piece.level_of(piece.nodes / 2) - band / 2;
    if (piece.levels() > 2 * band && lowest > 0 && lowest + band < piece.levels()) {
        std::vector<Index> separator = find_separator_in_band(
            piece.graph, std::span(piece.level_start).subspan(lowest, band + 1), pool_);
        const auto size = static_cast<double>(separator.size());
        if (size > 0 && 3 * size * size < piece.nodes && 3 * piece.levels_spanned(separator) < 2 * band)
            return separator;
    }
    Separation found = find_separator(piece.graph, pool_);
    // A piece that is nearly a clique has no separator, and peeling it would take quadratic time.
    if (20 * std::min(found.weight[0], found.weight[1]) < piece.graph.total_weight()) return {};
    return std::move(found.separator);
}

// The components that the separator leaves. Each is numbered breadth first, which keeps neighbours close in
// memory.
std::vector<NestedDissection::Piece> NestedDissection::split(const NodeGraph& graph, Index first,
                                                             const std::vector<Index>& separator) {
    constexpr Index unseen = -1, removed = -2;
    const Index n = graph.nodes();
    std::vector<Index> number(n, unseen), level_start;
    UnfilledVector<Index> sequence(n);
    for (const Index v : separator) number[v] = removed;

    std::vector<Piece> pieces;
    Index listed = 0;
    for (Index root = 0; root < n; ++root) {
        if (number[root] != unseen) continue;
        Index* const member = sequence.data() + listed;
        Index nodes = 1;
        number[member[0] = root] = 0;
        level_start.assign(1, 0);
        for (Index k = 0; k < nodes; level_start.push_back(k))
            for (const Index level_end = nodes; k < level_end; ++k) {
                if (k % 256 == 0) pool_.checkpoint(256 * graph.links / n);
                for (const Index u : graph.neighbours(member[k]))
                    if (number[u] == unseen) {
                        number[u] = nodes;
                        member[nodes++] = u;
                    }
            }
        const Index begin = first + std::exchange(listed, listed + nodes);
        Index unknowns = 0;
        for (Index k = 0; k < nodes; ++k) unknowns += graph.weight[member[k]];
        if (nodes <= most_leaf_nodes && (unknowns <= most_leaf_unknowns || level_start.size() <= 3)) {
            if (pieces.empty() || pieces.back().graph.nodes() > 0 ||
                pieces.back().nodes + nodes > most_leaf_nodes)
                pieces.push_back({begin});
            pieces.back().nodes += nodes;
            continue;
        }
        pieces.push_back({begin, nodes, {}, level_start});
        NodeGraph& part = pieces.back().graph;
        part.weight.resize(nodes);
        for (Index k = 0; k < nodes; ++k) part.weight[k] = graph.weight[member[k]];
        const auto list = [&](Index k, Index* end) {
            for (const Index u : graph.neighbours(member[k])) end += (*end = number[u]) == removed ? 0 : 1;
            return end;
        };
        part.link(
            pool_, [&](Index k) { return graph.degree[member[k]]; }, [&] { return list; });
    }
    std::ranges::copy(separator, sequence.begin() + listed);
    for (Index& v : sequence) v = order_[first + v];
    std::ranges::copy(sequence, order_.begin() + first);
    return pieces;
}

// The separators round a leaf are its halo.
void NestedDissection::order_leaf(Index first, Index count) {
    std::vector<Index>& number = leaf_numbers_[omp_get_thread_num()];
    number.resize(graph_.nodes(), -1);
    std::vector<Index> nodes(order_.begin() + first, order_.begin() + first + count);
    NodeGraph leaf;
    leaf.start.reserve(2 * nodes.size());
    leaf.degree.reserve(2 * nodes.size());
    std::int64_t links = 0;
    for (Index k = 0; k < count; ++k) {
        number[nodes[k]] = k;
        leaf.start.push_back(links);
        links += leaf.degree.emplace_back(graph_.degree[nodes[k]]);
    }
    leaf.adjacent.resize(2 * links);
    for (Index k = 0; k < count; ++k) {
        Index* list = leaf.adjacent.data() + leaf.start[k];
        for (const Index u : graph_.neighbours(nodes[k])) {
            if (number[u] < 0) {
                number[u] = static_cast<Index>(nodes.size());
                nodes.push_back(u);
                leaf.degree.push_back(0);
            }
            if (number[u] >= count) ++leaf.degree[number[u]];
            *list++ = number[u];
        }
    }
    for (Index k = count; k < std::ssize(nodes); ++k)
        leaf.start.push_back(std::exchange(links, links + std::exchange(leaf.degree[k], 0)));
    for (Index k = 0; k < count; ++k)
        for (const Index u : leaf.neighbours(k))
            if (u >= count) leaf.adjacent[leaf.start[u] + leaf.degree[u]++] = k;
    leaf.links = static_cast<double>(links);
    leaf.weight.reserve(nodes.size());
    for (const Index v : nodes) {
        leaf.weight.push_back(graph_.weight[v]);
        number[v] = -1;
    }

    for (const Index k : minimum_fill_order(leaf, count, pool_)) order_[first++] = nodes[k];
}

}  // namespace krylith
