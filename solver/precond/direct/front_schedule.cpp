#include "solver/precond/direct/front_schedule.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace krylith {

FrontSchedule::FrontSchedule(const AssemblyTree& tree, int threads, bool is_symmetric)
    : child_start(tree.fronts() + std::size_t{2}), is_on_top(tree.fronts()), is_at_odd_depth(tree.fronts()) {
    const Index fronts = tree.fronts();
    const auto schur_of = [&](Index front) {
        return 1.0 * tree.border_size(front) * tree.border_size(front);
    };
    // A small front's time goes on moving its entries.
    const auto work_of = [&](Index front) {
        return tree.flops_of(front) + 50 * (tree.entries_of(front) + schur_of(front));
    };

    std::vector<double> below(fronts);  // the work of each subtree
    double total = 0;
    for (Index front = 0; front < fronts; ++front) {
        total += work_of(front);
        below[front] += work_of(front);
        if (tree.parent[front] < 0) continue;
        below[tree.parent[front]] += below[front];
        ++child_start[tree.parent[front] + 2];
    }
    std::inclusive_scan(child_start.begin(), child_start.end(), child_start.begin());
    children.resize(child_start.back());
    for (Index front = 0; front < fronts; ++front)
        if (tree.parent[front] >= 0) children[child_start[tree.parent[front] + 1]++] = front;
    for (Index front = fronts - 1; front >= 0; --front)
        is_at_odd_depth[front] = tree.parent[front] >= 0 && !is_at_odd_depth[tree.parent[front]];

    const double share = threads == 1 || total < 1e7 ? 0 : total / (6.0 * threads);
    Job top;
    jobs.emplace_back();
    for (Index front = 0; front < fronts; ++front) is_on_top[front] = below[front] > share;
    for (Index front = 0; front < fronts; ++front) {
        Job& job = is_on_top[front] ? top : jobs.back();
        job.fronts.push_back(front);
        job.flops += work_of(front);
        const bool ends_subtree =
            !is_on_top[front] && (tree.parent[front] < 0 || is_on_top[tree.parent[front]]);
        if (ends_subtree && job.flops > share / 4) jobs.emplace_back();
    }
    std::ranges::stable_sort(jobs, std::greater{}, &Job::flops);
    jobs.push_back(std::move(top));
    plan_stages(tree);

    double of_one_thread = 0;
    for (Job& job : jobs) {
        double stacked[2] = {}, largest_panel = 0;  // NOLINT(*-avoid-c-arrays)
        for (const Index front : job.fronts) {
            const double panel =
                1.0 * tree.pivots_of(front) * (tree.pivots_of(front) + tree.border_size(front));
            job.stored += is_symmetric ? panel + 2.0 * tree.pivots_of(front) : tree.entries_of(front);
            largest_panel = std::max(largest_panel, panel);
            const int side = is_at_odd_depth[front] ? 1 : 0;
            (is_handed_on(tree, front) ? job.handed_on : stacked[side]) += schur_of(front) + 1;
            job.stack_peak[side] = std::max(job.stack_peak[side], stacked[side]);
            for (const Index child : children_of(front))
                if (!is_handed_on(tree, child)) stacked[1 - side] -= schur_of(child) + 1;
        }
        for (double& peak : job.stack_peak)
            peak += is_symmetric ? largest_panel : 0;  // the workspace of L D L^T
        const double own = job.stack_peak[0] + job.stack_peak[1];
        workspace += job.handed_on + (&job == &jobs.back() ? std::max(own, threads * of_one_thread) : 0);
        of_one_thread = std::max(of_one_thread, own);
    }
}

// The subtrees, and then the top, cut into paths where it branches.
void FrontSchedule::plan_stages(const AssemblyTree& tree) {
    stages.emplace_back();
    for (const Job& job : std::span(jobs).first(jobs.size() - 1))
        if (!job.fronts.empty()) stages[0].push_back(job.fronts);
    if (stages[0].empty()) return stages[0].push_back(jobs.back().fronts);

    std::vector<std::pair<std::size_t, std::size_t>> path_of(
        tree.fronts());  // its stage, and its place there
    for (const Index front : jobs.back().fronts) {
        auto& [stage, path] = path_of[front];
        int branches = 0;
        for (const Index child : children_of(front)) {
            if (!is_on_top[child]) continue;
            path_of[front] = std::max(path_of[front], path_of[child]);
            ++branches;
        }
        if (branches != 1) {
            if (++stage == stages.size()) stages.emplace_back();
            path = stages[stage].size();
            stages[stage].emplace_back();
        }
        stages[stage][path].push_back(front);
    }
}

}  // namespace krylith
