#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <queue>
#include <span>
#include <vector>

#include "solver/prepare/weighted_graph.hpp"

namespace krylith {

// Less is better, and balance comes first.
struct CutScore {
    std::int64_t overweight = 0, cut = 0;
    auto operator<=>(const CutScore&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The method of Fiduccia and Mattheyses, for two parts of a partition at a time. Its work is in proportion
// to the cut between them.
class CutRefinement {
public:
    CutRefinement(const WeightedGraph& graph, std::vector<int>& part, int parts);

    std::int64_t weight_of(int part) const { return weight_[part]; }
    // Moves vertices between the two parts, which should weigh at most their limits. `boundary` lists the
    // vertices of the first that have a neighbour in the second.
    CutScore refine(std::array<int, 2> parts, std::array<std::int64_t, 2> limits,
                    std::span<const Index> boundary);

private:
    struct Vertex {
        std::int32_t gain = 0;      // by how much the cut falls if it changes sides
        std::int32_t external = 0;  // the weight of its edges to the other side
        bool known = false;         // these two have been worked out
        bool locked = false;        // it has moved in this pass
    };
    // Of equal gains the latest comes first, so that a pass works its way along the cut.
    struct Candidate {
        std::int32_t gain;
        std::uint32_t time;
        Index vertex;
        auto operator<=>(const Candidate&) const = default;  // NOLINT(modernize-use-nullptr)
    };

    int side_of(Index v) const { return part_[v] == pair_[1] ? 1 : 0; }
    bool takes_part(Index v) const { return part_[v] == pair_[0] || part_[v] == pair_[1]; }
    std::int64_t overweight(int side) const { return weight_[pair_[side]] - limit_[side]; }
    CutScore score() const;
    void learn(Index v);
    void offer(Index v);
    bool may_move(Index v) const;
    std::optional<Index> best_of(int side);
    std::optional<Index> choose();
    void move(Index v);
    bool make_pass();

    const WeightedGraph& graph_;
    std::vector<int>& part_;
    std::vector<std::int64_t> weight_;  // of each part
    std::int64_t typical_weight_;       // of a vertex
    std::vector<Vertex> vertex_;
    std::vector<Index> known_;

    std::array<int, 2> pair_{};
    std::array<std::int64_t, 2> limit_{};
    std::int64_t cut_ = 0;
    std::array<std::priority_queue<Candidate>, 2> queue_;
    std::array<Index, 2> unvisited_{};
    std::uint32_t time_ = 0;
};

}  // namespace krylith
