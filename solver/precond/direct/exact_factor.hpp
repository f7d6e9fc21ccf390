#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "kernels/multivector.hpp"
#include "solver/precond/direct/sparse_lu.hpp"

namespace krylith {

// The LU factors of a matched and scaled matrix: block triangular form, with each diagonal block factorised
// in minimum-degree order.
class ExactFactor {
public:
    // Only analyses the pattern, so that the caller can weigh the estimates before it factorises.
    explicit ExactFactor(const HostMatrix& A);

    // The memory that factors with this many entries take, with the matrix and the workspace.
    static double bytes_for(double factor_entries, double matrix_entries, double rows);
    // These assume that the pivots stay on the diagonal.
    double estimated_entries() const { return estimated_entries_; }
    double estimated_flops() const { return estimated_flops_; }
    double estimated_bytes() const;

    // A singular matrix is shifted slightly, so that GMRES can still solve a consistent system. The outcome
    // is therefore never zero_pivot.
    LuOutcome factorise(double most_bytes = INFINITY, double most_flops = INFINITY);
    // Takes new values, with the old pivots while they stay about as large. False if a value lies where the
    // analysis saw a zero, or if the matrix is now singular or cannot be factorised within the same limits.
    bool refactorise(const HostMatrix& A);
    bool has_new_pivots() const { return has_new_pivots_; }
    GlobalIndex entries() const { return static_cast<GlobalIndex>(lu_.entries()) + coupling_.entries(); }
    double flops() const { return lu_.flops(); }
    bool was_singular() const { return was_singular_; }

    // For up to `count` vectors at once.
    void make_room(int count);
    // x = A^-1 b or A^-T b, on the host; x may be b. Each vector gets the bits that it gets alone. Allocates
    // nothing.
    void solve(MultiVector<const double> b, MultiVector<double> x, bool transposed);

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
