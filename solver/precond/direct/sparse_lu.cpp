#include "solver/precond/direct/sparse_lu.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>
#include <utility>

#include "solver/precond/direct/job_pool.hpp"

namespace krylith {
namespace {

constexpr Index none = -1;
constexpr double most_pivot_change = 1e3;  // in a refactorisation
constexpr std::int64_t work_between_reports = 20'000;

// One value for each column, of which only those that the part reaches are ever touched.
template <class T>
auto workspace_of(const RowPart& part, T initial) {
    auto values =
        std::make_unique_for_overwrite<T[]>(std::max(part.end, part.shared_end));  // NOLINT(*-c-arrays)
    std::fill(values.get() + part.begin, values.get() + part.end, initial);
    std::fill(values.get() + part.shared_begin, values.get() + part.shared_end, initial);
    return values;
}

// Reads the rows of a part, in rising order.
template <class T>
class PartReader {
public:
    PartReader(const DiagonalBlocks& blocks, const RowPart& part)
        : blocks_(blocks), block_(&*std::ranges::upper_bound(blocks.block_start, part.begin) - 1) {}

    // Calls visit(column, value) for the entries of row k within its block.
    template <class Visit>
    void read(Index k, const Visit& visit) {
        while (k >= block_[1]) ++block_;
        const CsrView<double> A = blocks_.A;
        const T* value = blocks_.A.values<T>();
        const Index *place = blocks_.place_of_column.data(), begin = block_[0], end = block_[1];
        const Index i = blocks_.row_at[k], last = A.row_start[i + 1];
        for (Index p = A.row_start[i]; p < last; ++p)
            if (const Index j = place[A.column[p]]; j >= begin && j < end) visit(j, value[p]);
    }

private:
    const DiagonalBlocks& blocks_;
    const Index* block_;
};

// Calls work(part's number, pool) for every part that is a border, or for every other one.
template <class Work>
void for_parts(std::span<const RowPart> parts, bool borders, int threads, const Work& work) {
    const auto is_wanted = [&](const RowPart& part) { return part.is_border() == borders; };
    JobPool pool(std::ranges::count_if(parts, is_wanted) > 1 ? threads : 1);
    for (std::size_t k = 0; k < parts.size(); ++k)
        if (is_wanted(parts[k])) pool.add(parts[k].end - parts[k].begin, [&, k] { work(k, pool); });
    pool.run();
}

}  // namespace

template <class T>
T* SparseLu<T>::Chunks::room_for(Index entries) {
    const std::size_t bytes = sizeof(T) * (entries + divide_up(entries * sizeof(Index), sizeof(T)));
    if (chunks_.empty() || used_ + bytes > size_) {
        size_ = std::max(std::clamp<std::size_t>(2 * size_, 1 << 14, 1 << 23), bytes);
        chunks_.push_back(std::make_unique_for_overwrite<std::byte[]>(size_));  // NOLINT(*-avoid-c-arrays)
        used_ = 0;
    }
    return reinterpret_cast<T*>(chunks_.back().get() + std::exchange(used_, used_ + bytes));
}

// What the parts of one factorisation share. Each writes only to its own rows and columns.
template <class T>
struct SparseLu<T>::Progress {
    explicit Progress(Index rows) : pivot_row(rows, none), pruned_length(rows, none), preferred_by(rows) {
        std::iota(preferred_by.begin(), preferred_by.end(), 0);
    }
    bool is_within(const LuBudget& budget) const {
        return static_cast<double>(entries) <= budget.entries && static_cast<double>(flops) <= budget.flops;
    }

    std::vector<Index> pivot_row, pruned_length, preferred_by;
    std::atomic<std::int64_t> entries = 0, flops = 0;
};

// The workspace of one part.
template <class T>
class SparseLu<T>::Elimination {
public:
    Elimination(SparseLu& lu, const DiagonalBlocks& blocks, std::size_t part, Progress& progress)
        : lu_(lu),
          part_(blocks.parts[part]),
          rows_(blocks, part_),
          progress_(progress),
          lower_chunks_(lu.chunks_[2 * part]),
          upper_chunks_(lu.chunks_[2 * part + 1]),
          U_(lu.U_.data()),
          pivot_row_(progress.pivot_row.data()),
          pruned_length_(progress.pruned_length.data()),
          row_(workspace_of(part_, T{})),
          seen_by_(workspace_of(part_, none)) {}

    // A part goes on when another fails, so that the counts and the outcome do not depend on who came first.
    LuOutcome run(const JobPool& pool) {
        for (Index i = part_.begin; i < part_.end; ++i) U_[i].pivot_column = i;
        LuOutcome outcome = LuOutcome::factorised;
        for (Index i = part_.begin; i < part_.end && outcome == LuOutcome::factorised;) {
            std::int64_t entries = 0, work = 0;
            for (; i < part_.end && outcome == LuOutcome::factorised && entries + work < work_between_reports;
                 ++i) {
                outcome = add_row(i, work);
                entries += std::ssize(reached_) + std::ssize(candidates_);
            }
            progress_.entries += entries;
            progress_.flops += 2 * work;
            if (!progress_.is_within(lu_.settings_.budget)) return LuOutcome::over_budget;
            pool.checkpoint(static_cast<double>(entries + work));
        }
        return outcome;
    }

private:
    struct Visit {
        Index row, left;  // the entries of that row of U that are still to be followed
    };

    LuOutcome add_row(Index i, std::int64_t& work) {
        const Settings& settings = lu_.settings_;
        reached_.clear();
        candidates_.clear();
        double largest_given = 0;
        rows_.read(i, [&](Index j, T value) {
            if (value == 0) return;
            row_[j] = value;
            largest_given = std::max(largest_given, size_of(value));
            search_from(j, i);
        });
        search_from(i, i);
        if (settings.is_singular) {
            row_[i] += std::copysign(singular_shift, real_part(row_[i]));
            largest_given = std::max(largest_given, singular_shift);
        }
        const double largest_multiplier = eliminate(i, work);
        double largest = 0;
        for (const Index j : candidates_) largest = std::max(largest, size_of(row_[j]));
        if (!(largest_multiplier + largest <= settings.most_growth * largest_given) ||
            !choose_pivot(i, largest))
            return LuOutcome::unstable;

        T pivot = std::exchange(row_[U_[i].pivot_column], 0);
        if (largest < settings.least_pivot) {
            if (!settings.is_singular) return LuOutcome::zero_pivot;
            pivot = std::copysign(settings.least_pivot, real_part(pivot));
        }
        store_upper(i, pivot);
        prune(i);
        return LuOutcome::factorised;
    }

    // A depth-first search through U, which leaves each earlier row in reached_ after those that it updates.
    void search_from(Index start, Index i) {
        // The row of U to go into, if the column is new and has one.
        const auto meet = [&, seen_by = seen_by_.get()](Index column) {
            if (std::exchange(seen_by[column], i) == i) return none;
            if (pivot_row_[column] == none) candidates_.push_back(column);
            return pivot_row_[column];
        };
        const auto visit_of = [&](Index j) {
            return Visit{j, pruned_length_[j] != none ? pruned_length_[j] : U_[j].length};
        };
        const Index first = meet(start);
        if (first == none) return;
        for (Visit now = visit_of(first);;) {
            Index next = none;
            for (const Index* column = U_[now.row].column(); now.left > 0 && next == none;)
                next = meet(column[--now.left]);
            if (next != none) {
                path_.push_back(std::exchange(now, visit_of(next)));
                continue;
            }
            reached_.push_back(now.row);
            if (path_.empty()) return;
            now = path_.back();
            path_.pop_back();
        }
    }

    // Makes the row of L, and returns its largest entry.
    double eliminate(Index i, std::int64_t& work) {
        const auto length = static_cast<Index>(reached_.size());
        const FactorRow<T> lower = lu_.L_[i] = {lower_chunks_.room_for(length), length};
        double largest = 0;
        T* row = row_.get();
        for (Index p = 0; p < length; ++p) {
            const FactorRow<T> upper = U_[lower.column()[p] = reached_[length - 1 - p]];
            const T multiplier = lower.value[p] = std::exchange(row[upper.pivot_column], 0);
            subtract(upper, multiplier, row);
            largest = std::max(largest, size_of(multiplier));
            work += upper.length;
        }
        return largest;
    }

    // False if only a column of the border would do. A later row whose diagonal is taken gets this row's.
    bool choose_pivot(Index i, double largest) {
        Index& column = U_[i].pivot_column;
        const double least = lu_.settings_.pivot_tolerance * largest;
        if (size_of(row_[column]) < least || seen_by_[column] != i) {
            const Index best = *std::ranges::max_element(
                candidates_, {}, [&](Index j) { return j < part_.end ? size_of(row_[j]) : -1; });
            if (best >= part_.end || size_of(row_[best]) < least) return false;
            std::vector<Index>& preferred_by = progress_.preferred_by;
            preferred_by[column] = preferred_by[best];
            std::swap(column, U_[preferred_by[best]].pivot_column);
        }
        pivot_row_[column] = i;
        return true;
    }

    void store_upper(Index i, T pivot) {
        lu_.pivot_[i] = lu_.chosen_pivot_[i] = pivot;
        const auto length = static_cast<Index>(candidates_.size()) - 1;
        const FactorRow<T> upper = U_[i] = {upper_chunks_.room_for(length), length, U_[i].pivot_column};
        Index p = 0;
        for (const Index j : candidates_) {
            if (j == upper.pivot_column) continue;
            upper.column()[p] = j;
            upper.value[p++] = std::exchange(row_[j], 0) / pivot;
        }
    }

    // If row j of U leads to row i and was subtracted from it, later searches reach the rest of row j through
    // row i. Those entries go to its end, where no search looks.
    void prune(Index i) {
        for (const Index j : reached_) {
            if (pruned_length_[j] != none) continue;
            const FactorRow<T> upper = U_[j];
            Index *const column = upper.column(), *const end = column + upper.length;
            if (std::find(column, end, U_[i].pivot_column) == end) continue;
            Index kept = 0;
            for (Index p = 0; p < upper.length; ++p) {
                if (pivot_row_[column[p]] == none) continue;
                std::swap(column[kept], column[p]);
                std::swap(upper.value[kept++], upper.value[p]);
            }
            pruned_length_[j] = kept;
        }
    }

    SparseLu& lu_;
    RowPart part_;
    PartReader<T> rows_;
    Progress& progress_;
    Chunks &lower_chunks_, &upper_chunks_;
    FactorRow<T>* U_;
    Index *pivot_row_, *pruned_length_;
    std::unique_ptr<T[]> row_;          // NOLINT(*-c-arrays): the one in hand, scattered; zero between rows
    std::unique_ptr<Index[]> seen_by_;  // NOLINT(*-c-arrays)
    std::vector<Index> reached_, candidates_;  // earlier rows, and columns that are not yet pivots
    std::vector<Visit> path_;
};

template <class T>
LuOutcome SparseLu<T>::factorise(const DiagonalBlocks& blocks, const Settings& settings, int threads) {
    settings_ = settings;
    chunks_.clear();
    chunks_.resize(2 * blocks.parts.size());
    for (auto* rows : {&L_, &U_}) rows->resize(blocks.A.rows);
    for (auto* pivots : {&pivot_, &chosen_pivot_}) pivots->resize(blocks.A.rows);
    Progress progress(blocks.A.rows);
    std::vector<LuOutcome> outcomes(blocks.parts.size(), LuOutcome::factorised);
    for (const bool borders : {false, true}) {
        for_parts(blocks.parts, borders, threads, [&](std::size_t part, const JobPool& pool) {
            if (progress.is_within(settings.budget))
                outcomes[part] = Elimination(*this, blocks, part, progress).run(pool);
        });
        entries_ = static_cast<double>(progress.entries);
        flops_ = static_cast<double>(progress.flops);
        if (!progress.is_within(settings.budget)) return LuOutcome::over_budget;
        for (const LuOutcome outcome : outcomes)
            if (outcome != LuOutcome::factorised) return outcome;
    }
    return LuOutcome::factorised;
}

template <class T>
bool SparseLu<T>::refactorise_part(const DiagonalBlocks& blocks, const RowPart& part, const JobPool& pool) {
    const auto workspace = workspace_of(part, T{});
    T* const row = workspace.get();
    const FactorRow<T>* const U = U_.data();
    PartReader<T> rows(blocks, part);
    std::int64_t work = 0;
    for (Index i = part.begin; i < part.end; ++i) {
        rows.read(i, [&](Index j, T value) { row[j] = value; });
        const FactorRow<T> lower = L_[i], upper = U[i];
        for (Index p = 0; p < lower.length; ++p) {
            const FactorRow<T> earlier = U[lower.column()[p]];
            subtract(earlier, lower.value[p] = std::exchange(row[earlier.pivot_column], 0), row);
        }
        const T pivot = pivot_[i] = std::exchange(row[upper.pivot_column], 0);
        const double change = size_of(pivot / chosen_pivot_[i]);
        if (!(change > 1 / most_pivot_change && change < most_pivot_change) ||
            size_of(pivot) < settings_.least_pivot)
            return false;
        for (Index p = 0; p < upper.length; ++p)
            upper.value[p] = std::exchange(row[upper.column()[p]], 0) / pivot;
        work += (lower.length + std::int64_t{1}) * (upper.length + 1);
        if (work > work_between_reports) pool.checkpoint(static_cast<double>(std::exchange(work, 0)));
    }
    return true;
}

template <class T>
bool SparseLu<T>::refactorise(const DiagonalBlocks& blocks, int threads) {
    std::atomic<bool> serves = true;
    for (const bool borders : {false, true})
        for_parts(blocks.parts, borders, threads, [&](std::size_t part, const JobPool& pool) {
            if (serves && !refactorise_part(blocks, blocks.parts[part], pool)) serves = false;
        });
    return serves;
}

template class SparseLu<double>;
template class SparseLu<Complex>;

}  // namespace krylith
