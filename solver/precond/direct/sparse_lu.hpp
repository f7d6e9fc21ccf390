#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "solver/precond/direct/block_order.hpp"
#include "solver/precond/direct/factors.hpp"

namespace krylith {

class JobPool;

// What a factorisation may take. The real counts are held to it, since pivoting can ruin any estimate.
struct LuBudget {
    double entries = std::numeric_limits<double>::infinity();
    double flops = std::numeric_limits<double>::infinity();
};

// Its columns follow its values in memory.
template <class T>
struct FactorRow {
    T* value = nullptr;
    Index length = 0;
    Index pivot_column = 0;  // in U

    Index* column() const { return reinterpret_cast<Index*>(value + length); }
};

// x -= factor row
template <class Row, class Value>
void subtract(const Row row, const Value& factor, Value* x) {
    const Value own = factor;  // no store can reach a copy
    const Index* column = row.column();
    for (Index p = 0; p < row.length; ++p) x[column[p]] -= row.value[p] * own;
}

// start - row . x
template <class Row, class Value>
Value less_dot(const Value& start, const Row row, const Value* x) {
    Value rest = start;
    const Index* column = row.column();
    for (Index p = 0; p < row.length; ++p) rest -= row.value[p] * x[column[p]];
    return rest;
}

// The diagonal blocks of a matrix on the host, read in another order without a copy.
struct DiagonalBlocks {
    WholeView A;
    std::span<const Index> row_at, place_of_column, block_start;
    std::span<const RowPart> parts;
};

// A Q = L U, a row at a time, with threshold pivoting among the columns (Gilbert and Peierls, 1988) and
// symmetric pruning (Eisenstat and Liu, 1993). L holds the pivots, and U has a unit diagonal.
template <class T>
class SparseLu {
public:
    struct Settings {
        double pivot_tolerance;  // the diagonal is kept unless it is smaller than this, relative to the best
        double most_growth;      // of a row's entries, over its largest in A
        double least_pivot;      // a smaller one is rounding noise
        bool is_singular;        // then the diagonal is shifted, and such a pivot is raised to that size
        LuBudget budget;
    };

    // The parts go side by side, and the bits do not depend on the threads. A piece that needs a pivot from
    // its border counts as unstable.
    LuOutcome factorise(const DiagonalBlocks& blocks, const Settings& settings, int threads);
    // New values on the same pattern, with the same pivots. False if one has moved too far to trust.
    bool refactorise(const DiagonalBlocks& blocks, int threads);

    // Those made so far, if the factorisation gave up.
    double entries() const { return entries_; }
    double flops() const { return flops_; }

    // For the rows from `begin` to `end`, which are coupled to no others. Both overwrite b. A Value is a
    // T, or several side by side.
    template <class Value>
    void solve(Index begin, Index end, Value* b, Value* x) const {
        for (Index i = begin; i < end; ++i) b[i] = less_dot(b[i], L_[i], b) / pivot_[i];
        for (Index i = end - 1; i >= begin; --i) x[U_[i].pivot_column] = less_dot(b[i], U_[i], x);
    }
    template <class Value>
    void solve_transposed(Index begin, Index end, Value* b, Value* x) const {
        for (Index i = begin; i < end; ++i) subtract(U_[i], x[i] = b[U_[i].pivot_column], b);
        for (Index i = end - 1; i >= begin; --i) subtract(L_[i], x[i] = x[i] / pivot_[i], x);
    }

private:
    // Rows lie in chunks that never move, so growing neither copies them nor overshoots the budget. Threads
    // that fill neighbouring ones share no cache line.
    class alignas(64) Chunks {
    public:
        T* room_for(Index entries);

    private:
        std::vector<std::unique_ptr<std::byte[]>> chunks_;  // NOLINT(modernize-avoid-c-arrays): not zeroed
        std::size_t used_ = 0, size_ = 0;
    };
    struct Progress;
    class Elimination;

    bool refactorise_part(const DiagonalBlocks& blocks, const RowPart& part, const JobPool& pool);

    // The columns of L are the numbers of earlier rows.
    std::vector<FactorRow<T>> L_, U_;
    std::vector<Chunks> chunks_;           // of L and of U, for each part
    std::vector<T> pivot_, chosen_pivot_;  // now, and when the columns were chosen
    Settings settings_{};
    double entries_ = 0, flops_ = 0;
};

}  // namespace krylith
