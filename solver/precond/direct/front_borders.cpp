// The symbolic factorisation: a front's border is what its pivots' rows and its children's borders reach.
#include <algorithm>
#include <stdexcept>

#include "solver/precond/direct/assembly_tree.hpp"
#include "solver/precond/direct/job_pool.hpp"
#include "solver/precond/direct/symmetric_pattern.hpp"

namespace krylith {
namespace {

class BorderLister {
public:
    BorderLister(const SymmetricPattern& pattern, AssemblyTree& tree)
        : pattern_(pattern), tree_(tree), place_(tree.order.size()), subtree_start_(tree.fronts()) {
        for (Index k = 0; k < pattern.rows(); ++k) place_[tree.order[k]] = k;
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
        std::vector<Index> seen_by(place_.size(), -1), added;
        for (const Index f : fronts) {
            const Index first_later = tree_.first_pivot[f + 1];
            // Most of the border comes from one child, and is sorted already.
            std::span<const Index> inherited;
            for_each_child(f, [&](std::span<const Index> border) {
                const std::span later(std::ranges::lower_bound(border, first_later), border.end());
                if (later.size() > inherited.size()) inherited = later;
            });
            for (const Index k : inherited) seen_by[k] = f;

            added.clear();
            const auto reach = [&](Index k) {
                if (k < first_later || seen_by[k] == f) return;
                seen_by[k] = f;
                added.push_back(k);
            };
            for_each_child(f, [&](std::span<const Index> border) { std::ranges::for_each(border, reach); });
            for (Index k = tree_.first_pivot[f]; k < first_later; ++k) {
                pool.checkpoint(pattern_.length_of(tree_.order[k]) + tree_.border_size(f));
                pattern_.for_each_column(tree_.order[k], [&](Index j) { reach(place_[j]); });
            }
            if (std::ssize(inherited) + std::ssize(added) != tree_.border_size(f))
                throw std::logic_error("the tree of fronts belongs to another pattern");
            std::ranges::sort(added);
            std::ranges::merge(inherited, added, tree_.border.begin() + tree_.border_start[f]);
        }
    }

private:
    template <class Visit>
    void for_each_child(Index f, const Visit& visit_border) const {
        for (Index child = f - 1; child >= subtree_start_[f]; child = subtree_start_[child] - 1)
            visit_border(tree_.border_of(child));
    }

    const SymmetricPattern& pattern_;
    AssemblyTree& tree_;
    std::vector<Index> place_, subtree_start_;
};

}  // namespace

void list_borders(const HostMatrix& A, int threads, AssemblyTree& tree) {
    const SymmetricPattern pattern(A, threads);
    tree.border.resize(tree.border_start.back());
    BorderLister lister(pattern, tree);
    std::vector<Index> top;
    std::mutex top_mutex;
    share_range(tree.fronts(), threads_for_pass(pattern.entries(), threads),
                [&](Index first, Index last, const JobPool& pool) {
                    const std::vector<Index> left = lister.list_subtrees(first, last, pool);
                    const std::lock_guard lock(top_mutex);
                    top.insert(top.end(), left.begin(), left.end());
                });
    std::ranges::sort(top);
    if (!top.empty()) lister.list(top, JobPool());
}

}  // namespace krylith
