#include "solver/precond/direct/sparse_lu.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr Index none = -1;
constexpr double most_pivot_change = 1e3;  // in a refactorisation

}  // namespace

SparseLu::Row& SparseLu::Factor::add_row(Index length) {
    if (columns_.empty() || used_ + length > chunk_) {
        chunk_ = std::max<std::size_t>(std::clamp<std::size_t>(2 * chunk_, 1 << 8, 1 << 20), length);
        columns_.push_back(std::make_unique_for_overwrite<Index[]>(chunk_));  // NOLINT(*-avoid-c-arrays)
        values_.push_back(std::make_unique_for_overwrite<double[]>(chunk_));  // NOLINT(*-avoid-c-arrays)
        used_ = 0;
    }
    rows.push_back({columns_.back().get() + used_, values_.back().get() + used_, length});
    used_ += length;
    return rows.back();
}

// The workspace of one factorisation.
class SparseLu::Elimination {
public:
    Elimination(SparseLu& lu, const HostMatrix& A)
        : lu_(lu),
          A_(A),
          row_(A.rows()),
          pivot_row_(A.rows(), none),
          seen_by_(A.rows(), none),
          pruned_length_(A.rows(), none),
          preferred_by_(A.rows()) {
        std::iota(preferred_by_.begin(), preferred_by_.end(), 0);
        lu.pivot_column_ = preferred_by_;
    }

    LuOutcome add_row(Index i) {
        const Settings& settings = lu_.settings_;
        find_pattern(i);
        lu_.entries_ += static_cast<double>(reached_.size() + candidates_.size());
        if (lu_.entries_ > settings.budget.entries || lu_.flops_ > settings.budget.flops)
            return LuOutcome::over_budget;

        double largest_given = 0;
        for (Index p = A_.row_start[i]; p < A_.row_start[i + 1]; ++p) {
            row_[A_.column[p]] = A_.value[p];
            largest_given = std::max(largest_given, std::abs(A_.value[p]));
        }
        const double largest_multiplier = eliminate();
        const double largest_candidate = choose_pivot(i);
        if (!(largest_multiplier + largest_candidate <= settings.most_growth * largest_given))
            return LuOutcome::unstable;

        double pivot = std::exchange(row_[lu_.pivot_column_[i]], 0);
        if (largest_candidate < settings.least_pivot) {
            if (!settings.raises_pivots) return LuOutcome::zero_pivot;
            pivot = std::copysign(settings.least_pivot, pivot);
        }
        store_upper(i, pivot);
        prune(i);
        return LuOutcome::factorised;
    }

private:
    struct Visit {
        Index row, left;  // the entries of that row of U that are still to be followed
    };

    // A depth-first search through U, which leaves each earlier row in reached_ after those that it updates.
    void find_pattern(Index i) {
        reached_.clear();
        candidates_.clear();
        const std::vector<Row>& U = lu_.U_.rows;
        // The row of U to go into, if the column is new and has one.
        const auto meet = [&](Index column) {
            if (std::exchange(seen_by_[column], i) == i) return none;
            if (pivot_row_[column] == none) candidates_.push_back(column);
            return pivot_row_[column];
        };
        const auto visit_of = [&](Index j) {
            return Visit{j, pruned_length_[j] != none ? pruned_length_[j] : U[j].length};
        };
        for (Index p = A_.row_start[i]; p < A_.row_start[i + 1]; ++p) {
            if (const Index j = meet(A_.column[p]); j != none) path_.push_back(visit_of(j));
            while (!path_.empty()) {
                auto [j, left] = path_.back();
                Index next = none;
                for (const Index* column = U[j].column; left > 0 && next == none;)
                    next = meet(column[--left]);
                if (next != none) {
                    path_.back().left = left;
                    path_.push_back(visit_of(next));
                } else {
                    reached_.push_back(j);
                    path_.pop_back();
                }
            }
        }
    }

    // Makes the row of L, and returns its largest entry.
    double eliminate() {
        const Row& lower = lu_.L_.add_row(static_cast<Index>(reached_.size()));
        double largest = 0, work = 0;
        for (Index p = 0; p < lower.length; ++p) {
            const Index j = lower.column[p] = reached_[lower.length - 1 - p];
            const double multiplier = lower.value[p] = std::exchange(row_[lu_.pivot_column_[j]], 0);
            subtract(lu_.U_.rows[j], multiplier, row_.data());
            largest = std::max(largest, std::abs(multiplier));
            work += lu_.U_.rows[j].length;
        }
        lu_.flops_ += 2 * work;
        interruption_point(work + lower.length + 1);
        return largest;
    }

    // Returns the size of the largest candidate. A later row whose diagonal is taken gets this row's instead.
    double choose_pivot(Index i) {
        std::vector<Index>& column = lu_.pivot_column_;
        const Index best =
            *std::ranges::max_element(candidates_, {}, [&](Index j) { return std::abs(row_[j]); });
        const double largest = std::abs(row_[best]);
        if (std::abs(row_[column[i]]) < lu_.settings_.pivot_tolerance * largest || seen_by_[column[i]] != i) {
            preferred_by_[column[i]] = preferred_by_[best];
            std::swap(column[i], column[preferred_by_[best]]);
        }
        pivot_row_[column[i]] = i;
        return largest;
    }

    void store_upper(Index i, double pivot) {
        lu_.pivot_.push_back(pivot);
        const Row& upper = lu_.U_.add_row(static_cast<Index>(candidates_.size()) - 1);
        Index p = 0;
        for (const Index j : candidates_) {
            if (j == lu_.pivot_column_[i]) continue;
            upper.column[p] = j;
            upper.value[p++] = std::exchange(row_[j], 0) / pivot;
        }
    }

    // If row j of U leads to row i and was subtracted from it, later searches reach the rest of row j through
    // row i. Those entries go to its end, where no search looks.
    void prune(Index i) {
        for (const Index j : reached_) {
            const Row& upper = lu_.U_.rows[j];
            Index* const end = upper.column + upper.length;
            if (pruned_length_[j] != none || std::find(upper.column, end, lu_.pivot_column_[i]) == end)
                continue;
            Index kept = 0;
            for (Index p = 0; p < upper.length; ++p) {
                if (pivot_row_[upper.column[p]] == none) continue;
                std::swap(upper.column[kept], upper.column[p]);
                std::swap(upper.value[kept++], upper.value[p]);
            }
            pruned_length_[j] = kept;
        }
    }

    SparseLu& lu_;
    const HostMatrix& A_;
    std::vector<double> row_;  // the one in hand, scattered; zero between rows
    std::vector<Index> pivot_row_, seen_by_, pruned_length_, preferred_by_;
    std::vector<Index> reached_, candidates_;  // earlier rows, and columns that are not yet pivots
    std::vector<Visit> path_;
};

LuOutcome SparseLu::factorise(const HostMatrix& A, const Settings& settings) {
    *this = {};
    settings_ = settings;
    L_.rows.reserve(A.rows());
    U_.rows.reserve(A.rows());
    pivot_.reserve(A.rows());
    Elimination elimination(*this, A);
    for (Index i = 0; i < A.rows(); ++i)
        if (const LuOutcome outcome = elimination.add_row(i); outcome != LuOutcome::factorised)
            return outcome;
    chosen_pivot_ = pivot_;
    return LuOutcome::factorised;
}

bool SparseLu::refactorise(const HostMatrix& A) {
    std::vector<double> row(A.rows());
    for (Index i = 0; i < A.rows(); ++i) {
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) row[A.column[p]] = A.value[p];
        const Row &lower = L_.rows[i], &upper = U_.rows[i];
        for (Index p = 0; p < lower.length; ++p) {
            const Index j = lower.column[p];
            lower.value[p] = std::exchange(row[pivot_column_[j]], 0);
            subtract(U_.rows[j], lower.value[p], row.data());
        }
        const double pivot = pivot_[i] = std::exchange(row[pivot_column_[i]], 0);
        const double change = std::abs(pivot / chosen_pivot_[i]);
        if (!(change > 1 / most_pivot_change && change < most_pivot_change) ||
            std::abs(pivot) < settings_.least_pivot)
            return false;
        for (Index p = 0; p < upper.length; ++p)
            upper.value[p] = std::exchange(row[upper.column[p]], 0) / pivot;
        interruption_point((lower.length + 1.0) * (upper.length + 1.0));
    }
    return true;
}

}  // namespace krylith
