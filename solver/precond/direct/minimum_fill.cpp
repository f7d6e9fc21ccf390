// Approximate minimum degree on the quotient graph (Amestoy, Davis and Duff, SIAM J. Matrix Anal. 17, 1996),
// with weighted nodes. The score leaves out the clique that a node is in already, and so estimates its fill
// (Rothberg and Eisenstat, SIAM J. Matrix Anal. 19, 1998; Ng and Raghavan, the same, 20, 1999).
#include "solver/precond/direct/minimum_fill.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace krylith {
namespace {

// Nodes by score. Of equals, the latest comes first.
class ScoreBuckets {
public:
    ScoreBuckets(Index nodes, Index highest_score) : head_(highest_score + 1, -1), link_(nodes) {}

    void insert(Index v, Index score) {
        link_[v] = {-1, head_[score], score};
        if (head_[score] >= 0) link_[head_[score]].previous = v;
        head_[score] = v;
        lowest_ = std::min(lowest_, score);
    }
    void remove(Index v) {
        const auto [previous, next, score] = link_[v];
        (previous < 0 ? head_[score] : link_[previous].next) = next;
        if (next >= 0) link_[next].previous = previous;
    }
    Index take_lowest() {
        while (head_[lowest_] < 0) ++lowest_;
        const Index v = head_[lowest_];
        remove(v);
        return v;
    }

private:
    struct Link {
        Index previous, next, score;
    };
    std::vector<Index> head_;
    std::vector<Link> link_;
    Index lowest_ = 0;
};

// A node is a variable until it is eliminated, and then an element: the clique of the variables that it
// reached. An element that a later one covers is absorbed.
class QuotientGraph {
public:
    QuotientGraph(const NodeGraph& graph, Index count)
        : count_(count),
          weight_(graph.weight),
          weight_left_(std::accumulate(weight_.begin(), weight_.end(), 0)),
          adjacent_(static_cast<std::size_t>(graph.links)),
          lists_(weight_.size()),
          outside_(weight_.size()),
          next_twin_(weight_.size()),
          buckets_(count, weight_left_) {
        std::iota(next_twin_.begin(), next_twin_.end(), 0);
        std::int64_t start = std::ssize(adjacent_);
        for (Index v = graph.nodes() - 1; v >= 0; --v) {
            lists_[v] = {start -= graph.degree[v], graph.degree[v], 0, 0};
            std::ranges::copy(graph.neighbours(v), list_of(v).begin());
            for (const Index u : list_of(v)) lists_[v].degree += weight_[u];
            if (v < count) buckets_.insert(v, score(v, 0));
        }
        order_.reserve(count);
    }

    std::vector<Index> eliminate_all(const JobPool& pool) {
        while (std::ssize(order_) < count_) {
            const Index pivot = buckets_.take_lowest();
            catch_up(pivot);
            gather_clique(pivot);
            emit(pivot);
            const std::span<const Index> updated = postpone_hubs(pivot);
            pool.checkpoint(measure_elements(updated));
            for (const Index v : updated) prune(v, pivot);
            merge_twins();
            store_element(pivot);
        }
        return std::move(order_);
    }

private:
    static constexpr std::int64_t absorbed = -1;
    static constexpr Index hub_length = 256;

    struct List {
        std::int64_t start;  // in adjacent_ for a variable, in members_ for an element
        Index length;
        Index elements;  // a variable's list has these first, and then variables
        Index degree;    // a bound on the weight of a variable's neighbours; the weight of an element
    };
    struct Checksum {
        std::uint32_t sum;
        Index variable, next;
    };

    std::span<Index> list_of(Index v) {
        return {adjacent_.data() + lists_[v].start, std::size_t(lists_[v].length)};
    }
    std::span<Index> members_of(Index e) {
        return {members_.data() + lists_[e].start, std::size_t(lists_[e].length)};
    }

    // The fill, less the entries that go with the variable itself. Its root has the range of a degree.
    Index score(Index v, double in_clique) const {
        const double degree = lists_[v].degree;
        const double fill = degree * degree - in_clique * in_clique - 2 * degree * weight_[v];
        return static_cast<Index>(std::sqrt(std::max(fill, 0.0)));
    }

    void emit(Index v) {
        Index twin = v;
        do {
            order_.push_back(twin);
            twin = next_twin_[twin];
        } while (twin != v);
        weight_left_ -= std::abs(std::exchange(weight_[v], 0));
    }

    // The pivot's neighbours, among them the members of its elements, which it absorbs.
    void gather_clique(Index pivot) {
        clique_.clear();
        weight_[pivot] = -weight_[pivot];
        const auto gather = [&](std::span<const Index> variables) {
            for (const Index v : variables) {
                if (weight_[v] <= 0) continue;
                weight_[v] = -weight_[v];
                clique_.push_back(v);
                if (v < count_) buckets_.remove(v);
            }
        };
        for (const Index e : list_of(pivot).first(lists_[pivot].elements)) {
            if (outside_[e] == absorbed) continue;
            gather(members_of(e));
            outside_[e] = absorbed;
        }
        gather(list_of(pivot).subspan(lists_[pivot].elements));
    }

    // To go through a hub's list for each of its many small cliques would take quadratic time, so it collects
    // them for a while. Its degree is still a bound. Returns the rest of the clique.
    std::span<const Index> postpone_hubs(Index pivot) {
        std::size_t updated = clique_.size();
        for (std::size_t k = updated; k-- > 0;) {
            const Index v = clique_[k];
            if (lists_[v].length < hub_length) continue;
            std::vector<Index>& elements = postponed_[v];
            if (16 * std::max(std::ssize(clique_), std::ssize(elements)) < lists_[v].length) {
                elements.push_back(pivot);
                std::swap(clique_[k], clique_[--updated]);
            } else {
                catch_up(v);
            }
        }
        return std::span(clique_).first(updated);
    }

    // Each postponed element has ended an entry of the list, so there is room.
    void catch_up(Index v) {
        List& own = lists_[v];
        if (own.length < hub_length || postponed_[v].empty()) return;
        std::vector<Index> list = std::exchange(postponed_[v], {});
        std::ranges::copy(list_of(v).first(own.elements), std::back_inserter(list));
        std::erase_if(list, [&](Index e) { return outside_[e] == absorbed; });
        const auto elements = static_cast<Index>(list.size());
        for (const Index u : list_of(v).subspan(own.elements))
            if (weight_[u] != 0) list.push_back(u);
        own = {own.start, static_cast<Index>(list.size()), elements, own.degree};
        std::ranges::copy(list, list_of(v).begin());
    }

    // Finds how much of each element lies outside the clique. Returns the length of the lists in hand.
    double measure_elements(std::span<const Index> variables) {
        const std::int64_t base = base_ = next_stamp_;
        std::int64_t lengths = 1;
        for (const Index v : variables) {
            const Index minus_weight = weight_[v];
            lengths += lists_[v].length;
            for (const Index e : list_of(v).first(lists_[v].elements)) {
                std::int64_t& outside = outside_[e];
                if (outside == absorbed) continue;
                outside = (outside < base ? base + lists_[e].degree : outside) + minus_weight;
            }
        }
        next_stamp_ = base + heaviest_element_ + 1;
        return static_cast<double>(lengths);
    }

    // Puts the pivot in place of what its clique covers, and bounds the degree outside the clique.
    void prune(Index v, Index pivot) {
        List& own = lists_[v];
        Index* const list = adjacent_.data() + own.start;
        const std::int64_t base = base_;
        std::int64_t degree = 0;
        std::uint32_t sum = 0;
        Index kept = 0;
        for (const Index e : list_of(v).first(own.elements)) {
            if (outside_[e] <= base) {
                outside_[e] = absorbed;
                continue;
            }
            degree += outside_[e] - base;
            sum += e;
            list[kept++] = e;
        }
        const Index elements = kept;
        for (const Index u : list_of(v).subspan(own.elements)) {
            const Index weight = weight_[u];
            list[kept] = u;
            kept += weight > 0 ? 1 : 0;
            degree += std::max(weight, 0);
            sum += weight > 0 ? u : 0;
        }
        if (kept == 0 && v < count_) return emit(v);  // it causes no more fill
        // There is room, since the pivot or one of its elements was in the list.
        list[kept] = list[elements];
        list[elements] = list[0];
        list[0] = pivot;
        own = {own.start, kept + 1, elements + 1,
               static_cast<Index>(std::min<std::int64_t>(own.degree, degree))};
        if (v < count_) checksums_.push_back({sum, v, -1});
    }

    bool have_same_list(Index v, Index u) {
        if (lists_[v].length != lists_[u].length || lists_[v].elements != lists_[u].elements) return false;
        const std::int64_t stamp = next_stamp_++;
        for (const Index x : list_of(v)) outside_[x] = stamp;
        return std::ranges::all_of(list_of(u), [&](Index x) { return outside_[x] == stamp; });
    }

    void merge_twins() {
        const std::size_t slots = std::bit_ceil(2 * checksums_.size());
        slot_.assign(slots, -1);
        for (Index k = 0; k < std::ssize(checksums_); ++k) {
            auto& [sum, v, next] = checksums_[k];
            Index& head = slot_[(sum * 0x9e3779b97f4a7c15ULL >> 32) & (slots - 1)];
            Index other = head;
            while (other >= 0 &&
                   !(checksums_[other].sum == sum && have_same_list(v, checksums_[other].variable)))
                other = checksums_[other].next;
            if (other < 0) {
                next = std::exchange(head, k);
            } else {
                const Index twin = checksums_[other].variable;
                weight_[twin] += std::exchange(weight_[v], 0);
                std::swap(next_twin_[twin], next_twin_[v]);
            }
        }
        checksums_.clear();
    }

    void store_element(Index pivot) {
        std::erase_if(clique_, [&](Index v) { return weight_[v] == 0; });
        Index clique_weight = 0;
        for (const Index v : clique_) clique_weight += weight_[v] = -weight_[v];
        for (const Index v : clique_) {
            if (v >= count_) continue;
            Index& degree = lists_[v].degree;
            degree = std::min(degree, weight_left_ - clique_weight) + clique_weight - weight_[v];
            buckets_.insert(v, score(v, clique_weight - weight_[v]));
        }
        if (members_.size() + clique_.size() > members_.capacity()) drop_absorbed_elements();
        lists_[pivot] = {std::ssize(members_), static_cast<Index>(clique_.size()), 0, clique_weight};
        members_.insert(members_.end(), clique_.begin(), clique_.end());
        elements_.push_back(pivot);
        heaviest_element_ = std::max(heaviest_element_, clique_weight);
    }

    void drop_absorbed_elements() {
        std::erase_if(elements_, [&](Index e) { return outside_[e] == absorbed || lists_[e].length == 0; });
        std::int64_t kept = 0;
        for (const Index e : elements_) {
            const std::span<const Index> members = members_of(e);
            lists_[e].start = kept;
            for (const Index v : members) members_[kept++] = v;
        }
        members_.resize(kept);
        members_.reserve(2 * kept + weight_.size());
    }

    Index count_;
    std::vector<Index> weight_;  // of a variable, negated while it is in the clique; otherwise zero
    Index weight_left_;
    UnfilledVector<Index> adjacent_, members_;
    std::vector<List> lists_;
    // An element's weight outside the clique, plus base_. What is below base_ is stale, so none is cleared.
    std::vector<std::int64_t> outside_;
    std::int64_t base_ = 0, next_stamp_ = 1;
    Index heaviest_element_ = 0;
    std::vector<Index> next_twin_;  // rings of the nodes that one variable stands for
    ScoreBuckets buckets_;
    std::vector<Index> clique_, elements_, slot_, order_;
    std::vector<Checksum> checksums_;
    std::unordered_map<Index, std::vector<Index>> postponed_;
};

}  // namespace

std::vector<Index> minimum_fill_order(const NodeGraph& graph, Index count, const JobPool& pool) {
    return QuotientGraph(graph, count).eliminate_all(pool);
}

}  // namespace krylith
