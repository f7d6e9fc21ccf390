#include "solver/precond/direct/separator_refinement.hpp"

#include <algorithm>
#include <cmath>

#include "solver/stages.hpp"

namespace krylith {

double Separation::cost() const {
    const auto total = static_cast<double>(weight[0] + weight[1] + weight[between]);
    const double uneven = static_cast<double>(std::abs(weight[0] - weight[1])) / total;
    constexpr double most_uneven = 0.5;
    return static_cast<double>(weight[between]) * (1 + uneven * uneven / 2) +
           4 * total * std::max(0.0, uneven - most_uneven);
}

void SeparatorRefinement::raise(Index place, std::int64_t key, Index v) {
    for (Index above = (place - 1) / 2; place > 0 && heap_[above].key < key; above = (place - 1) / 2) {
        heap_[place] = heap_[above];
        place_[heap_[place].vertex] = place;
        place = above;
    }
    heap_[place] = {key, v};
    place_[v] = place;
}

Index SeparatorRefinement::take_best() {
    const Index best = heap_[0].vertex;
    const Candidate last = heap_.back();
    heap_.pop_back();
    const auto size = static_cast<Index>(heap_.size());
    Index hole = 0;
    while (hole < size / 2) {
        Index child = 2 * hole + 1;
        child += child + 1 < size && heap_[child + 1].key > heap_[child].key ? 1 : 0;
        heap_[hole] = heap_[child];
        place_[heap_[hole].vertex] = hole;
        hole = child;
    }
    if (size > 0) raise(hole, last.key, last.vertex);
    return best;
}

template <class Link>
bool SeparatorRefinement::pass(const LinkedNodes<Link>& graph, Separation& separation, std::uint8_t to,
                               Index patience) {
    constexpr double hopeless = 1.5;  // times the best cost
    constexpr std::uint8_t between = Separation::between;
    constexpr std::int64_t unit_gain = std::int64_t{1} << 32;
    const std::uint8_t far = 1 - to;
    std::uint8_t* const side = separation.side.data();
    const std::int32_t* const weight_of = graph.weight.data();
    auto& weight = separation.weight;
    std::int64_t arrivals = 0;
    const auto enter = [&](Index v, std::int64_t gain) {
        heap_.emplace_back();
        raise(static_cast<Index>(heap_.size()) - 1, gain * unit_gain + arrivals++, v);
    };
    const auto draw_in = [&](Index u) {
        side[u] = between;
        weight[far] -= weight_of[u];
        weight[between] += weight_of[u];
        drawn_.push_back(u);
        std::int64_t gain = weight_of[u];
        for (const Link link : graph.neighbours(u)) {
            const Index x = end_of(link);
            gain -= side[x] == far ? weight_of[x] : 0;
            if (side[x] == between) raise(place_[x], heap_[place_[x]].key + weight_of[u] * unit_gain, x);
        }
        enter(u, gain);
    };
    heap_.clear();
    moved_.clear();
    drawn_.clear();
    for (const Index v : separation.separator) {
        std::int64_t gain = weight_of[v];
        for (const Link link : graph.neighbours(v))
            gain -= side[end_of(link)] == far ? weight_of[end_of(link)] : 0;
        enter(v, gain);
    }

    double best_cost = separation.cost();
    auto best_weight = weight;
    std::size_t best_moved = 0, best_drawn = 0;
    while (!heap_.empty() && moved_.size() - best_moved < static_cast<std::size_t>(patience)) {
        const Index v = take_best();
        side[v] = to;
        weight[to] += weight_of[v];
        weight[between] -= weight_of[v];
        moved_.push_back(v);
        for (const Link link : graph.neighbours(v))
            if (side[end_of(link)] == far) draw_in(end_of(link));
        if (const double cost = separation.cost(); cost < best_cost) {
            best_cost = cost;
            best_weight = weight;
            best_moved = moved_.size();
            best_drawn = drawn_.size();
        } else if (cost > hopeless * best_cost) {
            break;
        }
    }
    interruption_point(static_cast<double>(arrivals) * graph.links / graph.nodes());

    for (const Index v : std::span(moved_).subspan(best_moved)) side[v] = between;
    for (const Index v : std::span(drawn_).subspan(best_drawn)) side[v] = far;
    weight = best_weight;
    separation.separator.insert(separation.separator.end(), drawn_.begin(), drawn_.begin() + best_drawn);
    std::erase_if(separation.separator, [&](Index v) { return side[v] != between; });
    return best_moved > 0;
}

template <class Link>
void SeparatorRefinement::refine(const LinkedNodes<Link>& graph, Separation& separation) {
    constexpr int most_passes = 10;
    constexpr std::size_t most_idle_moves = 400;
    std::uint8_t to = separation.weight[0] < separation.weight[1] ? 0 : 1;
    for (int k = 0; k < most_passes; ++k, to = 1 - to) {
        const auto patience =
            static_cast<Index>(std::min<std::size_t>(3 * separation.separator.size(), most_idle_moves));
        if (!pass(graph, separation, to, patience) && k > 0) break;
    }
}

template <class Link>
Separation SeparatorRefinement::grow(const LinkedNodes<Link>& graph, Index seed) {
    Separation separation{std::vector<std::uint8_t>(graph.nodes(), 1),
                          {seed},
                          {0, graph.total_weight() - graph.weight[seed], graph.weight[seed]}};
    separation.side[seed] = Separation::between;
    pass(graph, separation, 0, graph.nodes());
    refine(graph, separation);
    return separation;
}

template void SeparatorRefinement::refine(const NodeGraph&, Separation&);
template void SeparatorRefinement::refine(const LinkedNodes<ClusterLink>&, Separation&);
template Separation SeparatorRefinement::grow(const NodeGraph&, Index);
template Separation SeparatorRefinement::grow(const LinkedNodes<ClusterLink>&, Index);

}  // namespace krylith
