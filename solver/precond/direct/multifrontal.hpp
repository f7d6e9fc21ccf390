#pragma once

#include <span>
#include <vector>

#include "solver/precond/direct/front_arena.hpp"
#include "solver/precond/direct/front_factors.hpp"
#include "solver/precond/direct/front_schedule.hpp"
#include "solver/precond/direct/frontal_matrix.hpp"
#include "solver/precond/direct/unfilled_vector.hpp"

namespace krylith {

// The fronts on the host, with a thread for each subtree. The bits do not depend on the threads.
template <class T = double>
class Multifrontal : public FrontFactors {
public:
    // `partners` are pairs of unknowns of a symmetric matrix that are likely to be 2 by 2 pivots.
    Multifrontal(HostMatrix A, int threads, bool is_symmetric, std::span<const Index> partners = {});

    bool refactorise(const Device& device, WholeView A) override;
    void make_room(int count) override;
    void solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) override;

private:
    class Worker;

    // One of the matrix's, with its row's new number.
    struct Entry {
        Index row, source;
    };

    FrontArena arena_for(double values) const;
    void sort_entries_by_front();
    void finish_analysis() override;
    std::optional<fronts::Summary> factorise_once(PivotRule rule, double shift, double most_growth) override;

    HostMatrix A_;  // its columns get their new numbers before it is factorised
    int threads_;
    std::vector<Index> dropped_zeros_;  // the stored ones, which would only cause fill
    AssemblyTree tree_;
    FrontSchedule schedule_;
    std::vector<Index> entry_start_;
    UnfilledVector<Entry> entries_;  // in the border of each front's columns

    std::vector<FrontalMatrix<T>> fronts_;
    UnfilledVector<Index> place_in_parent_;  // of each unknown of each border
    std::vector<FrontArena> storage_;        // of each job's factors

    int room_ = 1;
    Index largest_front_ = 0;
    std::vector<T> solve_space_;
};

}  // namespace krylith
