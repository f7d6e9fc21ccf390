// Supernodes, and their relaxation (Ashcraft and Grimes, ACM Trans. Math. Software 15, 1989).
#include "solver/precond/direct/amalgamation.hpp"

#include <algorithm>
#include <numeric>

#include "solver/stages.hpp"

namespace krylith {
namespace {

// Parents have higher numbers than their children.
struct FrontForest {
    std::vector<Index> pivots, border, parent;

    Index size() const { return static_cast<Index>(parent.size()); }
    double entries() const {
        double sum = 0;
        for (Index f = 0; f < size(); ++f) sum += pivots[f] * (pivots[f] + 2.0 * border[f]);
        return sum;
    }
};

// Which fronts become part of their parents. That leaves the parent's border as it was.
class FrontMerger {
public:
    explicit FrontMerger(const FrontForest& forest)
        : forest_(&forest), pivots_(forest.pivots), joined_(forest.size()) {}

    double zeros_from_joining(Index child) const {
        const Index parent = forest_->parent[child];
        return 2.0 * pivots_[child] * (pivots_[parent] + forest_->border[parent] - forest_->border[child]);
    }
    // The child's own children must have had their turn.
    void join(Index child) {
        pivots_[forest_->parent[child]] += pivots_[child];
        joined_[child] = true;
    }

    // Also renumbers the fronts that `front_of` names.
    FrontForest merged(std::vector<Index>& front_of) const {
        std::vector<Index> number(forest_->size());
        auto left = static_cast<Index>(std::count(joined_.begin(), joined_.end(), false));
        FrontForest result{std::vector<Index>(left), std::vector<Index>(left), std::vector<Index>(left)};
        for (Index f = forest_->size() - 1; f >= 0; --f) {
            const Index above = forest_->parent[f] < 0 ? -1 : number[forest_->parent[f]];
            number[f] = joined_[f] ? above : --left;
            if (joined_[f]) continue;
            result.pivots[left] = pivots_[f];
            result.border[left] = forest_->border[f];
            result.parent[left] = above;
        }
        for (Index& front : front_of) front = number[front];
        return result;
    }

private:
    const FrontForest* forest_;
    std::vector<Index> pivots_;
    std::vector<bool> joined_;
};

// All fronts by parent, with the roots last. Those of one parent are at start[parent] and on.
struct FrontSiblings {
    std::vector<Index> start, front;

    explicit FrontSiblings(const FrontForest& forest) : start(forest.size() + 3), front(forest.size()) {
        const auto family = [&](Index f) { return forest.parent[f] < 0 ? forest.size() : forest.parent[f]; };
        for (Index f = 0; f < forest.size(); ++f) ++start[family(f) + 2];
        std::partial_sum(start.begin(), start.end(), start.begin());
        for (Index f = 0; f < forest.size(); ++f) front[start[family(f) + 1]++] = f;
    }
    template <class Key>
    std::span<const Index> sort_falling(Index parent, const Key& key) {
        const std::span children(front.data() + start[parent], front.data() + start[parent + 1]);
        std::ranges::sort(children,
                          [&](Index a, Index b) { return key(a) != key(b) ? key(a) > key(b) : a < b; });
        return children;
    }
};

FrontForest find_supernodes(const CompressedGraph& compressed, const EliminationTree& nodes,
                            std::vector<Index>& front_of) {
    FrontForest forest{{}, nodes.border, nodes.parent};
    forest.pivots.reserve(nodes.node.size());
    for (const Index v : nodes.node) forest.pivots.push_back(compressed.graph.weight[v]);
    FrontMerger merger(forest);
    for (Index j = 0; j < forest.size(); ++j) {
        const Index parent = forest.parent[j];
        if (parent < 0) continue;
        if (compressed.partner_of(nodes.node[j]) == nodes.node[parent] || merger.zeros_from_joining(j) == 0)
            merger.join(j);
    }
    return merger.merged(front_of);
}

// A front costs a fixed time, and more for what it passes on. This is as many zeros as cost the same.
double zeros_worth_a_front(double border, TreeShape shape) {
    if (shape == TreeShape::least_work) return 16 * (16 + border);
    constexpr double border_where_operations_count = 500;
    return 500 + 8 * border + border * border / 4 / (1 + border / border_where_operations_count);
}

// A front joins its parent if that is worth the zeros, at the highest price that keeps all zeros together
// within their allowance.
FrontForest relax_supernodes(const FrontForest& forest, TreeShape shape, std::vector<Index>& front_of) {
    constexpr int prices = 16;
    const double unknowns = std::accumulate(forest.pivots.begin(), forest.pivots.end(), 0.0);
    const double allowance = 0.12 * forest.entries() + (shape == TreeShape::shallow ? 64 * unknowns : 0);
    FrontSiblings siblings(forest);
    for (Index f = 0; f < forest.size(); ++f)
        siblings.sort_falling(f, [&](Index c) { return forest.border[c]; });
    const std::span children(siblings.front.data(), siblings.start[forest.size()]);

    double price = 1;
    for (int trial = 0; trial < prices; ++trial, price *= 0.7) {
        interruption_point(forest.size());
        FrontMerger merger(forest);
        double all_zeros = 0;
        for (const Index child : children) {
            const double zeros = merger.zeros_from_joining(child);
            if (zeros > price * zeros_worth_a_front(forest.border[child], shape)) continue;
            merger.join(child);
            all_zeros += zeros;
            if (all_zeros > allowance) break;
        }
        if (all_zeros <= allowance) return merger.merged(front_of);
    }
    return forest;
}

// The stack of contribution blocks is least if the children go first whose peak most exceeds what they leave
// on it (Liu, ACM Trans. Math. Software 12, 1986).
std::vector<Index> places_for_small_stack(const FrontForest& forest) {
    FrontSiblings siblings(forest);
    std::vector<double> peak(forest.size());
    const auto square = [](double side) { return side * side; };
    const auto excess = [&](Index f) { return peak[f] - square(forest.border[f]); };
    for (Index f = 0; f < forest.size(); ++f) {
        double stacked = 0;
        for (const Index child : siblings.sort_falling(f, excess)) {
            peak[f] = std::max(peak[f], stacked + peak[child]);
            stacked += square(forest.border[child]);
        }
        peak[f] = std::max(peak[f], stacked + square(forest.pivots[f] + forest.border[f]));
    }
    return postorder_places(forest.parent, siblings.front);
}

}  // namespace

AssemblyTree amalgamate(const CompressedGraph& compressed, const EliminationTree& nodes, TreeShape shape) {
    std::vector<Index> front_of(nodes.node.size());
    std::iota(front_of.begin(), front_of.end(), 0);
    const FrontForest forest =
        relax_supernodes(find_supernodes(compressed, nodes, front_of), shape, front_of);
    const std::vector<Index> place = places_for_small_stack(forest);

    AssemblyTree tree;
    tree.parent.resize(place.size());
    tree.first_pivot.resize(place.size() + 1);
    tree.border_start.resize(place.size() + 1);
    for (Index f = 0; f < forest.size(); ++f) {
        tree.parent[place[f]] = forest.parent[f] < 0 ? -1 : place[forest.parent[f]];
        tree.first_pivot[place[f] + 1] = forest.pivots[f];
        tree.border_start[place[f] + 1] = forest.border[f];
    }
    std::partial_sum(tree.first_pivot.begin(), tree.first_pivot.end(), tree.first_pivot.begin());
    std::partial_sum(tree.border_start.begin(), tree.border_start.end(), tree.border_start.begin());

    std::vector<Index> next_in_front = tree.first_pivot, next_in_node(nodes.node.size());
    for (std::size_t j = 0; j < nodes.node.size(); ++j) {
        Index& next = next_in_front[place[front_of[j]]];
        next_in_node[nodes.node[j]] = next;
        next += compressed.graph.weight[nodes.node[j]];
    }
    tree.order.resize(compressed.node_of.size());
    for (Index i = 0; i < std::ssize(tree.order); ++i) tree.order[next_in_node[compressed.node_of[i]]++] = i;
    return tree;
}

}  // namespace krylith
