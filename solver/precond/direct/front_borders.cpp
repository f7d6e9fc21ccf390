// The symbolic factorisation: a front's border is what its pivots' rows and its children's borders reach.
#include <algorithm>
#include <stdexcept>

#include "solver/precond/direct/assembly_tree.hpp"
#include "solver/precond/direct/node_graph.hpp"

namespace krylith {
namespace {

class BorderLister {
public:
    BorderLister(const CompressedGraph& compressed, AssemblyTree& tree)
        : graph_(compressed.graph),
          tree_(tree),
          place_(graph_.nodes()),
          node_at_(tree.order.size()),
          subtree_start_(tree.fronts()) {
        for (Index k = 0; k < std::ssize(tree.order); k += graph_.weight[node_at_[k]])
            place_[node_at_[k] = compressed.node_of[tree.order[k]]] = k;
        for (Index f = 0; f < tree.fronts(); ++f) subtree_start_[f] = f;
        for (Index f = 0; f < tree.fronts(); ++f)
            if (const Index parent = tree.parent[f]; parent >= 0)
                subtree_start_[parent] = std::min(subtree_start_[parent], subtree_start_[f]);
    }

    // Lists the fronts in [first, last) whose subtrees lie there too, and returns the others.
    std::vector<Index> list_subtrees(Index first, Index last, const JobPool& pool) {
        std::vector<Index> inside, others;
        for (Index f = first; f < last; ++f) (subtree_start_[f] >= first ? inside : others).push_back(f);
        list(inside, pool);
        return others;
    }

    void list(std::span<const Index> fronts, const JobPool& pool) {
        std::vector<std::uint8_t> is_listed(node_at_.size());
        std::vector<Index> added;
        for (const Index f : fronts) {
            const Index first_later = tree_.first_pivot[f + 1];
            // Most of the border comes from one child, and is sorted already.
            std::span<const Index> inherited;
            for_each_child(f, [&](std::span<const Index> border) {
                const std::span later(std::ranges::lower_bound(border, first_later), border.end());
                if (later.size() > inherited.size()) inherited = later;
            });
            for (const Index k : inherited) is_listed[k] = 1;

            // A node's unknowns come and go together, so its first stands for them.
            added.clear();
            const auto reach = [&](Index k) {
                if (k < first_later || is_listed[k] != 0) return;
                std::fill_n(&is_listed[k], graph_.weight[node_at_[k]], 1);
                added.push_back(k);
            };
            for_each_child(f, [&](std::span<const Index> border) {
                if (std::to_address(border.end()) != std::to_address(inherited.end()))
                    std::ranges::for_each(border, reach);
            });
            for (Index k = tree_.first_pivot[f]; k < first_later; k += graph_.weight[node_at_[k]])
                for (const Index u : graph_.neighbours(node_at_[k])) reach(place_[u]);
            pool.checkpoint(tree_.entries_of(f));

            std::ranges::sort(added);
            Index* const border = tree_.border.data() + tree_.border_start[f];
            Index* end = border;
            auto old = inherited.begin();
            for (const Index first : added) {
                while (old != inherited.end() && *old < first) *end++ = *old++;
                for (Index k = 0; k < graph_.weight[node_at_[first]]; ++k) *end++ = first + k;
            }
            for (const Index k : std::span(border, std::copy(old, inherited.end(), end))) is_listed[k] = 0;
        }
    }

private:
    template <class Visit>
    void for_each_child(Index f, const Visit& visit_border) const {
        for (Index child = f - 1; child >= subtree_start_[f]; child = subtree_start_[child] - 1)
            visit_border(tree_.border_of(child));
    }

    const NodeGraph& graph_;
    AssemblyTree& tree_;
    UnfilledVector<Index> place_, node_at_;  // of each node's first unknown, and the reverse
    std::vector<Index> subtree_start_;
};

}  // namespace

void list_borders(int threads, AssemblyTree& tree) {
    if (!tree.graph) throw std::logic_error("the borders of these fronts are listed already");
    const std::shared_ptr<const CompressedGraph> compressed = std::move(tree.graph);
    tree.border.resize(tree.border_start.back());
    BorderLister lister(*compressed, tree);
    JobPool pool(threads);
    std::vector<Index> top;
    std::mutex top_mutex;
    pool.share_range(tree.fronts(), pool.parts_for(compressed->graph.links), [&](Index first, Index last) {
        const std::vector<Index> left = lister.list_subtrees(first, last, pool);
        const std::lock_guard lock(top_mutex);
        top.insert(top.end(), left.begin(), left.end());
    });
    std::ranges::sort(top);
    if (!top.empty()) lister.list(top, pool);
}

}  // namespace krylith
