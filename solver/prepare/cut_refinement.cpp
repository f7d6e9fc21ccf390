#include "solver/prepare/cut_refinement.hpp"

#include <algorithm>

namespace krylith {

CutRefinement::CutRefinement(const WeightedGraph& graph, std::vector<int>& part, int parts)
    : graph_(graph),
      part_(part),
      weight_(parts),
      typical_weight_(divide_up<std::int64_t>(graph.total_weight(), graph.vertices())),
      vertex_(part.size()) {
    for (Index v = 0; v < graph.vertices(); ++v) weight_[part[v]] += graph.weight[v];
}

CutScore CutRefinement::refine(std::array<int, 2> parts, std::array<std::int64_t, 2> limits,
                               std::span<const Index> boundary) {
    constexpr int most_passes = 8;
    pair_ = parts;
    limit_ = limits;
    cut_ = 0;
    for (const Index v : boundary) {
        if (part_[v] != pair_[0]) continue;  // It has moved since the list was made.
        learn(v);
        cut_ += vertex_[v].external;
        for (const auto& edge : graph_.edges_of(v))
            if (part_[edge.to] == pair_[1]) learn(edge.to);
    }
    for (int pass = 0; pass < most_passes && make_pass(); ++pass) {
    }
    for (const Index v : known_) vertex_[v] = {};
    known_.clear();
    return score();
}

CutScore CutRefinement::score() const {
    return {std::max({overweight(0), overweight(1), std::int64_t{0}}), cut_};
}

void CutRefinement::learn(Index v) {
    if (vertex_[v].known) return;
    const int own = part_[v], other = pair_[1 - side_of(v)];
    std::int32_t internal = 0, external = 0;
    for (const auto& [u, strength] : graph_.edges_of(v)) {
        internal += part_[u] == own ? strength : 0;
        external += part_[u] == other ? strength : 0;
    }
    vertex_[v] = {external - internal, external, true};
    known_.push_back(v);
}

void CutRefinement::offer(Index v) {
    if (!vertex_[v].locked && vertex_[v].external > 0) queue_[side_of(v)].push({vertex_[v].gain, ++time_, v});
}

// A side may be overfilled for a while, by about one ordinary vertex.
bool CutRefinement::may_move(Index v) const {
    const std::int64_t then = overweight(1 - side_of(v)) + graph_.weight[v];
    return !vertex_[v].locked && (then <= 2 * typical_weight_ || then < score().overweight);
}

// A vertex is queued anew when its gain changes. Its outdated entries are dropped here.
std::optional<Index> CutRefinement::best_of(int side) {
    for (auto& queue = queue_[side]; !queue.empty(); queue.pop())
        if (const Index v = queue.top().vertex; queue.top().gain == vertex_[v].gain && may_move(v)) return v;
    return {};
}

std::optional<Index> CutRefinement::choose() {
    const int fuller = overweight(0) > overweight(1) ? 0 : 1;
    const std::optional<Index> v = best_of(fuller);
    if (overweight(fuller) <= 0) {
        const std::optional<Index> u = best_of(1 - fuller);
        return u && (!v || vertex_[*u].gain > vertex_[*v].gain) ? u : v;
    }
    if (v || weight_.size() > 2) return v;
    // Nothing is left at the cut, as between components, and there is no third part. Any vertex must do.
    for (Index& u = unvisited_[fuller]; u < graph_.vertices(); ++u)
        if (side_of(u) == fuller && may_move(u)) return u;
    return {};
}

void CutRefinement::move(Index v) {
    for (const auto& [u, strength] : graph_.walk_edges_of(v)) {
        if (!takes_part(u)) continue;
        learn(u);
        const std::int32_t change = part_[u] == part_[v] ? strength : -strength;
        vertex_[u].external += change;
        vertex_[u].gain = static_cast<std::int32_t>(vertex_[u].gain + 2 * std::int64_t{change});
    }
    weight_[part_[v]] -= graph_.weight[v];
    part_[v] = pair_[1 - side_of(v)];
    weight_[part_[v]] += graph_.weight[v];
    cut_ -= vertex_[v].gain;
    vertex_[v].external -= vertex_[v].gain;
    vertex_[v].gain = -vertex_[v].gain;
}

// Moves the vertex of greatest gain, again and again, even at a loss, and goes back to the best state seen.
// Returns whether that gained enough to be worth another pass.
bool CutRefinement::make_pass() {
    queue_ = {};
    unvisited_ = {};
    for (const Index v : known_) {
        vertex_[v].locked = false;
        offer(v);
    }
    const std::size_t patience = std::clamp<std::size_t>(known_.size() / 2, 25, 1000);
    const CutScore before = score();
    CutScore best = before;
    std::vector<Index> since_best;
    while (since_best.size() < patience) {
        const std::optional<Index> v = choose();
        if (!v) break;
        learn(*v);
        move(*v);
        vertex_[*v].locked = true;
        for (const auto& edge : graph_.edges_of(*v)) offer(edge.to);
        since_best.push_back(*v);
        if (score() < best) {
            best = score();
            since_best.clear();
        }
    }
    for (const Index v : since_best) move(v);
    return best.overweight < before.overweight || before.cut - best.cut > before.cut / 200;
}

}  // namespace krylith
