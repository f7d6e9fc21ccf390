#include "solver/precond/ilu/ilut_factor.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <queue>

#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr double smallest_pivot = 1e-4;
// A row may take this many times its share of the budget, if earlier rows have left that much.
constexpr double widest_row = 10;
// A row stops eliminating fill after this many times the entries that it may keep.
constexpr double most_eliminations = 2;
// The tolerance follows the budget, which saves computing entries that there is no room for.
constexpr double tolerance_step = 1.2, loosest_tolerance = 1e-2;

// Computes L and U a row at a time (Saad, 1994).
class Elimination {
public:
    Elimination(const HostMatrix& A, const IlutSettings& settings)
        : A_(A),
          least_tolerance_(settings.drop_tolerance),
          tolerance_(settings.drop_tolerance),
          budget_(std::max(std::min<double>(settings.most_entries, most_per_rank) - A.rows(), 0.0)),
          diagonal_(A.rows()),
          row_(A.rows()),
          present_in_(A.rows(), -1) {}

    HostMatrix factorise() && {
        for (Index i = 0; i < A_.rows(); ++i) {
            const Index room = room_for(i);
            eliminate(i, room);
            keep_largest(room);
            store(i);
            interruption_point(1.0 + static_cast<double>(kept_.size()) * room);
        }
        return std::move(factors_);
    }

private:
    struct Entry {
        Index column;
        double value, size;
    };

    // The budget for entries off the diagonal is released in step with A's entries.
    Index room_for(Index i) const {
        const double entries = std::max(A_.entries(), 1);
        const double left = budget_ * (A_.row_start[i + 1] / entries) - (factors_.entries() - i);
        const double share =
            budget_ * std::max((A_.row_start[i + 1] - A_.row_start[i]) / entries, 1.0 / A_.rows());
        return static_cast<Index>(std::min(left, widest_row * share));
    }

    // Leaves the pivot in row_[i], and the entries above the tolerance in kept_.
    void eliminate(Index i, Index room) {
        kept_.clear();
        upper_.clear();
        row_[i] = 0;
        present_in_[i] = i;
        const auto add = [&](Index j, double value) {
            if (present_in_[j] == i) {
                row_[j] += value;
                return;
            }
            present_in_[j] = i;
            row_[j] = value;
            j < i ? lower_.push(j) : upper_.push_back(j);
        };
        for (Index k = A_.row_start[i]; k < A_.row_start[i + 1]; ++k) add(A_.column[k], A_.value[k]);

        while (!lower_.empty()) {
            const Index j = lower_.top();
            lower_.pop();
            const double multiplier = row_[j] / factors_.value[diagonal_[j]];
            const double size = std::abs(multiplier) * largest_in_upper_[j];
            if (!(size > tolerance_)) continue;
            kept_.push_back({j, multiplier, size});
            if (static_cast<double>(kept_.size()) > most_eliminations * room) continue;
            for (Index k = diagonal_[j] + 1; k < factors_.row_start[j + 1]; ++k)
                add(factors_.column[k], -multiplier * factors_.value[k]);
        }
        for (const Index j : upper_)
            if (std::abs(row_[j]) > tolerance_) kept_.push_back({j, row_[j], std::abs(row_[j])});
    }

    void keep_largest(Index room) {
        if (std::ssize(kept_) <= room) {
            tolerance_ = std::max(tolerance_ / tolerance_step, least_tolerance_);
            return;
        }
        std::ranges::nth_element(kept_, kept_.begin() + room, [](const Entry& a, const Entry& b) {
            return a.size != b.size ? a.size > b.size : a.column < b.column;
        });
        kept_.resize(room);
        if (tolerance_ < loosest_tolerance) tolerance_ *= tolerance_step;
    }

    void store(Index i) {
        const double pivot = std::copysign(std::max(std::abs(row_[i]), smallest_pivot), row_[i]);
        kept_.push_back({i, pivot, std::abs(pivot)});
        std::ranges::sort(kept_, {}, &Entry::column);
        double largest = 0;
        for (const Entry& entry : kept_) {
            if (entry.column == i) diagonal_[i] = static_cast<Index>(factors_.column.size());
            if (entry.column >= i) largest = std::max(largest, entry.size);
            factors_.column.push_back(entry.column);
            factors_.value.push_back(entry.value);
        }
        largest_in_upper_.push_back(largest);
        factors_.row_start.push_back(static_cast<Index>(factors_.column.size()));
    }

    const HostMatrix& A_;
    double least_tolerance_, tolerance_, budget_;
    HostMatrix factors_;
    std::vector<Index> diagonal_;  // its place in factors_
    std::vector<double> largest_in_upper_;

    // The row in hand, scattered.
    std::vector<double> row_;
    std::vector<Index> present_in_;  // the last row that had each column
    std::priority_queue<Index, std::vector<Index>, std::greater<>> lower_;
    std::vector<Index> upper_;
    std::vector<Entry> kept_;
};

}  // namespace

HostMatrix factor_ilut(const HostMatrix& A, const IlutSettings& settings) {
    return Elimination(A, settings).factorise();
}

}  // namespace krylith
