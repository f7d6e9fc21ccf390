#pragma once

#include <span>
#include <vector>

#include "solver/precond/direct/factors.hpp"
#include "solver/precond/direct/front_arena.hpp"
#include "solver/precond/direct/front_schedule.hpp"
#include "solver/precond/direct/frontal_matrix.hpp"
#include "solver/precond/direct/unfilled_vector.hpp"

namespace krylith {

// Multifrontal LU, or L D L^T of a symmetric matrix (Duff and Reid, 1983). A candidate that finds no stable
// pivot in its front is delayed to the parent. The bits do not depend on the threads.
class Multifrontal : public Factors {
public:
    // `partners` are pairs of unknowns of a symmetric matrix that are likely to be 2 by 2 pivots.
    Multifrontal(HostMatrix A, int threads, bool is_symmetric, std::span<const Index> partners = {});

    LuCost estimate() const override { return estimate_; }
    LuOutcome factorise(const LuCost& most) override;
    bool refactorise(const HostMatrix& A) override;

    bool has_new_pivots() const override { return has_new_pivots_; }
    bool was_singular() const override { return was_singular_; }
    GlobalIndex entries() const override { return static_cast<GlobalIndex>(spent_.entries); }
    double flops() const override { return spent_.flops; }
    // Dense products do some twenty operations in the time that a sparse one takes for an entry.
    double refresh_work() const override { return spent_.flops / 20 + 10 * spent_.entries; }
    std::optional<Inertia> inertia() const override {
        return is_symmetric_ ? std::optional(inertia_) : std::nullopt;
    }

    void make_room(int count) override;
    void solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) override;

private:
    class Worker;

    // One of the matrix's, with its row's new number.
    struct Entry {
        Index row, source;
    };
    struct Spent {
        double flops = 0, entries = 0;
        GlobalIndex delays = 0;
        PivotRecord pivots;
    };

    FrontArena arena_for(double bytes) const;
    void sort_entries_by_front();
    LuOutcome factorise_stably(double shift);
    LuOutcome factorise_once(PivotRule rule, double shift);

    HostMatrix A_;  // its columns get their new numbers before it is factorised
    int threads_;
    bool is_symmetric_;
    std::vector<Index> dropped_zeros_;  // the stored ones, which would only cause fill
    AssemblyTree tree_;
    FrontSchedule schedule_;
    LuCost estimate_, budget_;
    std::vector<Index> entry_start_;
    UnfilledVector<Entry> entries_;  // in the border of each front's columns

    std::vector<FrontalMatrix<double>> fronts_;
    UnfilledVector<Index> place_in_parent_;  // of each unknown of each border
    std::vector<FrontArena> storage_;        // of each job's factors
    Spent spent_;
    Inertia inertia_;
    bool was_singular_ = false, has_new_pivots_ = false;

    int room_ = 1;
    Index largest_front_ = 0;
    std::vector<double> solve_space_;
};

}  // namespace krylith
