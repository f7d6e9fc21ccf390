#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "kernels/multivector.hpp"
#include "solver/precond/direct/sparse_lu.hpp"

namespace krylith {

// For matrices with little fill, as in KLU (Davis and Palamadai Natarajan, 2010): block triangular form, with
// each diagonal block factorised a row at a time in minimum-degree order.
class ExactFactor : public Factors {
public:
    explicit ExactFactor(const HostMatrix& A);

    // The memory that factors with this many entries take, with the matrix and the workspace.
    static double bytes_for(double factor_entries, double matrix_entries, double rows);
    double estimated_entries() const { return estimated_entries_; }
    LuCost estimate() const override;

    LuOutcome factorise(const LuCost& most) override;
    // It keeps the old pivots while they stay about as large, and refuses a value where the analysis saw a
    // zero.
    bool refactorise(const HostMatrix& A) override;
    bool has_new_pivots() const override { return has_new_pivots_; }
    bool was_singular() const override { return was_singular_; }
    GlobalIndex entries() const override {
        return static_cast<GlobalIndex>(lu_.entries()) + coupling_.entries();
    }
    double flops() const override { return lu_.flops(); }
    double refresh_work() const override { return flops() / 2 + 2.0 * static_cast<double>(entries()); }

    void make_room(int count) override;
    void solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) override;

private:
    // One row of all the vectors of a block.
    struct alignas(most_vectors * sizeof(double)) Lanes {
        using Half = double __attribute__((vector_size(most_vectors / 2 * sizeof(double))));
        Half low, high;

        void operator-=(const Lanes& other) {
            low -= other.low;
            high -= other.high;
        }
        friend Lanes operator*(double factor, const Lanes& x) { return {factor * x.low, factor * x.high}; }
        Lanes operator/(double divisor) const { return {low / divisor, high / divisor}; }
    };

    template <class Value>
    void substitute(bool transposed, Value* b, Value* x) const;
    void solve_several(const MultiVector<const double>& b, const MultiVector<double>& x, bool transposed);
    void analyse(const HostMatrix& A);
    void split(const HostMatrix& A);
    void take_values(const HostMatrix& A);
    LuOutcome factorise_stably();

    std::vector<Index> row_order_, column_order_, block_start_{0};
    HostMatrix blocks_, coupling_;  // in those orders: the diagonal blocks, and what lies below them
    std::vector<Index> block_sources_, coupling_sources_;  // each entry's place in A; -1 for an added zero
    std::vector<Index> dropped_zeros_;
    double estimated_entries_ = 0, estimated_flops_ = 0;

    LuBudget budget_;
    SparseLu lu_;
    bool of_transpose_ = false, was_singular_ = false, has_new_pivots_ = false;
    std::vector<double> b_, x_;
    std::vector<Lanes> lanes_;                     // the same two for a block, end to end
    std::vector<Index> row_place_, column_place_;  // the orders' inverses, for a block
};

}  // namespace krylith
