#pragma once

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "solver/precond/direct/factors.hpp"

namespace krylith {

// What a factorisation may take. The real counts are held to it, since pivoting can ruin any estimate.
struct LuBudget {
    double entries = std::numeric_limits<double>::infinity();
    double flops = std::numeric_limits<double>::infinity();
};

// x -= factor row
template <class Row, class Value>
void subtract(const Row& row, const Value& factor, Value* x) {
    const Value own = factor;  // no store can reach a copy
    for (Index p = 0; p < row.length; ++p) x[row.column[p]] -= row.value[p] * own;
}

// start - row . x
template <class Row, class Value>
Value less_dot(const Value& start, const Row& row, const Value* x) {
    Value rest = start;
    for (Index p = 0; p < row.length; ++p) rest -= row.value[p] * x[row.column[p]];
    return rest;
}

// A Q = L U, a row at a time, with threshold pivoting among the columns (Gilbert and Peierls, 1988) and
// symmetric pruning (Eisenstat and Liu, 1993). L holds the pivots, and U has a unit diagonal.
class SparseLu {
public:
    struct Settings {
        double pivot_tolerance;  // the diagonal is kept unless it is smaller than this, relative to the best
        double most_growth;      // of a row's entries, over its largest in A
        double least_pivot;      // a smaller one is rounding noise
        bool raises_pivots;      // to that size, in place of giving up
        LuBudget budget;
    };

    // A stores its whole diagonal. Its rows need not be sorted.
    LuOutcome factorise(const HostMatrix& A, const Settings& settings);
    // New values on the same pattern, with the same pivots. False if one has moved too far to trust.
    bool refactorise(const HostMatrix& A);

    // Those made so far, if the factorisation gave up.
    double entries() const { return entries_; }
    double flops() const { return flops_; }

    // For the rows from `begin` to `end`, which are coupled to no others. Both overwrite b. A Value is a
    // double, or several side by side.
    template <class Value>
    void solve(Index begin, Index end, Value* b, Value* x) const {
        for (Index i = begin; i < end; ++i) b[i] = less_dot(b[i], L_.rows[i], b) / pivot_[i];
        for (Index i = end - 1; i >= begin; --i) x[pivot_column_[i]] = less_dot(b[i], U_.rows[i], x);
    }
    template <class Value>
    void solve_transposed(Index begin, Index end, Value* b, Value* x) const {
        for (Index i = begin; i < end; ++i) subtract(U_.rows[i], x[i] = b[pivot_column_[i]], b);
        for (Index i = end - 1; i >= begin; --i) subtract(L_.rows[i], x[i] = x[i] / pivot_[i], x);
    }

private:
    struct Row {
        Index* column = nullptr;  // in L, the number of an earlier row; in U, a column of A
        double* value = nullptr;
        Index length = 0;
    };
    // Rows lie in chunks that never move, so growing neither copies them nor overshoots the budget.
    class Factor {
    public:
        Row& add_row(Index length);
        std::vector<Row> rows;

    private:
        std::vector<std::unique_ptr<Index[]>> columns_;  // NOLINT(modernize-avoid-c-arrays): not zeroed
        std::vector<std::unique_ptr<double[]>> values_;  // NOLINT(modernize-avoid-c-arrays)
        std::size_t used_ = 0, chunk_ = 0;
    };
    class Elimination;

    Factor L_, U_;
    std::vector<Index> pivot_column_;
    std::vector<double> pivot_, chosen_pivot_;  // now, and when the columns were chosen
    Settings settings_{};
    double entries_ = 0, flops_ = 0;
};

}  // namespace krylith
