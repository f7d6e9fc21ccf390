#pragma once

#include <vector>

#include "solver/precond/direct/assembly_tree.hpp"

namespace krylith {

// Who factorises which fronts. Subtrees go side by side, a thread for each, and then all threads share each
// of the fronts above them (Geist and Ng, 1989).
//
// A front's Schur complement waits for its parent on one of its job's two stacks, by the parity of its depth.
// Its children's are then the top of the other one, so nothing is ever moved.
struct FrontSchedule {
    FrontSchedule(const AssemblyTree& tree, int threads, bool is_symmetric);

    struct Job {
        std::vector<Index> fronts;  // in postorder
        double flops = 0;
        double stored = 0;          // values in its factors
        double stack_peak[2] = {};  // NOLINT(*-avoid-c-arrays)
        double handed_on = 0;       // values of the Schur complements whose parents are in the last job
    };

    std::span<const Index> children_of(Index front) const {
        return {children.data() + child_start[front], children.data() + child_start[front + 1]};
    }
    bool is_handed_on(const AssemblyTree& tree, Index front) const {
        return tree.parent[front] >= 0 && is_on_top[tree.parent[front]] && !is_on_top[front];
    }

    std::vector<Index> child_start, children;
    std::vector<bool> is_on_top, is_at_odd_depth;
    std::vector<Job> jobs;  // the largest first, and the top last
    // For the solves, in which a front is one thread's. The lists of a stage can go side by side.
    std::vector<std::vector<std::vector<Index>>> stages;
    double workspace = 0;  // values beside the factors, at the most

private:
    void plan_stages(const AssemblyTree& tree);
};

}  // namespace krylith
