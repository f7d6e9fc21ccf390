#include "solver/precond/direct/level_schedule.hpp"

#include <algorithm>
#include <tuple>

namespace krylith {

LevelSchedule::LevelSchedule(const AssemblyTree& tree) : shapes(tree.fronts()), children(tree.fronts()) {
    struct Key {
        Index depth, size, front;
    };
    std::vector<Key> keys(tree.fronts());
    for (Index f = tree.fronts() - 1; f >= 0; --f)
        keys[f] = {tree.parent[f] < 0 ? 0 : keys[tree.parent[f]].depth + 1,
                   tree.pivots_of(f) + tree.border_size(f), f};
    std::ranges::sort(keys, std::greater(),
                      [](const Key& key) { return std::tuple(key.depth, key.size, key.front); });
    std::vector<Index> number(tree.fronts());
    for (Index k = 0; k < tree.fronts(); ++k) number[keys[k].front] = k;

    Index listed = 0;
    for (Index k = 0; k < tree.fronts(); ++k) {
        const Index f = keys[k].front, parent = tree.parent[f] < 0 ? -1 : number[tree.parent[f]];
        shapes[k] = {
            tree.border_start[f],         tree.first_pivot[f], tree.pivots_of(f), tree.border_size(f), parent,
            listed += shapes[k].children, shapes[k].children};
        if (parent >= 0) ++shapes[parent].children;
    }
    for (Index k = tree.fronts() - 1; k >= 0; --k)
        if (shapes[k].parent >= 0) children[--shapes[shapes[k].parent].first_child] = k;

    // Every front of a batch gets as many teams as its largest, and idle teams take time too.
    constexpr double idle_values_worth_a_batch = 2e7;
    constexpr Index most_fronts = 30'000;
    double idle = 0;
    for (Index k = 0; k < tree.fronts(); ++k) {
        const double size = keys[k].size, most = k > 0 ? batches.back().most_size : 0;
        const bool starts_level = k == 0 || keys[k].depth != keys[k - 1].depth;
        idle += most * most - size * size;
        if (starts_level || batches.back().count == most_fronts ||
            (size < 0.6 * most && idle > idle_values_worth_a_batch)) {
            if (k > 0) ends_level.back() = starts_level;
            batches.push_back({k, 0, keys[k].size});
            ends_level.push_back(true);
            idle = 0;
        }
        fronts::Batch& batch = batches.back();
        ++batch.count;
        batch.most_candidates = std::max(batch.most_candidates, shapes[k].own);
        batch.most_border = std::max(batch.most_border, shapes[k].border);
    }
}

double LevelSchedule::least_seconds() const {
    double seconds = 0;
    for (const fronts::Batch& batch : batches) {
        Index most_children = 0;
        for (Index k = batch.first; k < batch.first + batch.count; ++k)
            most_children = std::max(most_children, shapes[k].children);
        seconds += 2e-4 + 5e-6 * most_children;
    }
    return seconds;
}

}  // namespace krylith
