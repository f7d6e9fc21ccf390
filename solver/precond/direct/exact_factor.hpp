#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "kernels/multivector.hpp"
#include "solver/precond/direct/sparse_lu.hpp"
#include "solver/prepare/graph.hpp"

namespace krylith {

// For matrices with little fill, as in KLU (Davis and Palamadai Natarajan, 2010): block triangular form, with
// each diagonal block factorised a row at a time in minimum-degree order.
template <class T = double>
class ExactFactor : public Factors {
public:
    // Unless `is_matched`, A is only equilibrated, and its diagonal may be empty. A view, which is of the
    // device's memory, must last until it is factorised.
    explicit ExactFactor(HostMatrix A, int threads = 1, bool is_matched = true);
    ExactFactor(const Device& device, WholeView A, bool is_matched);
    // False if the matrix must be matched after all.
    bool is_analysed() const { return std::ssize(order_.rows) == A_.rows; }

    bool is_by_rows() const override { return true; }

    // The memory that factors with this many entries take, with the matrix and the workspace.
    static double bytes_for(double factor_entries, double matrix_entries, double rows);
    double estimated_entries() const { return order_.entries + coupling_.entries(); }
    LuCost estimate() const override;

    LuOutcome factorise(const LuCost& most) override;
    // It keeps the old pivots while they stay about as large, and refuses a value where the analysis saw a
    // zero.
    bool refactorise(const Device& device, WholeView A) override;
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
    void solve_one(const double* b, double* x, bool transposed);
    void solve_several(const MultiVector<const double>& b, const MultiVector<double>& x, bool transposed);
    void bring_to_host(const Device& device, WholeView A);
    void analyse(bool is_matched);
    void list_coupling();
    void take_coupling();
    DiagonalBlocks blocks(HostMatrix& transpose);
    void place_rows();
    LuOutcome factorise_stably();

    int threads_;
    WholeView A_;  // on the host, for as long as it is being factorised
    HostMatrix given_;
    Csr<double> from_gpu_;
    Array<Complex> complex_from_gpu_;
    BlockOrder order_;
    std::vector<Index> row_place_, column_place_;  // the orders' inverses; the first is made when needed
    HostMatrix coupling_;                          // in those orders: what lies below the diagonal blocks
    std::vector<T> coupling_values_;
    std::vector<Index> coupling_sources_, dropped_zeros_;  // places in A

    LuBudget budget_;
    SparseLu<T> lu_;
    bool of_transpose_ = false, was_singular_ = false, has_new_pivots_ = false;
    std::vector<T> b_, x_;
    std::vector<Lanes> lanes_;  // the same two for a block, end to end
};

}  // namespace krylith
