#include "solver/prepare/transversal.hpp"

#include <cmath>
#include <utility>

#include "kernels/portable/search.hpp"
#include "solver/prepare/deficiency.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

// Sweeps of depth-first searches that share no column, so that each sweep takes linear time. Every other one
// reads the rows backwards (Pothen and Fan, 1990; Duff, Kaya and Ucar, 2011).
class Transversal {
public:
    explicit Transversal(CsrView<double> A)
        : A_(A), row_of_column_(A.rows, unmatched), seen_in_(A.rows, unmatched) {}

    std::vector<Index> find() {
        std::vector<Index> left;
        for (Index i = 0; i < A_.rows; ++i) {
            const Index p = first_not_below(A_.column, A_.row_start[i], A_.row_start[i + 1], i);
            if (p < A_.row_start[i + 1] && A_.column[p] == i && std::abs(A_.value[p]) > 0.01)
                row_of_column_[i] = i;
            else
                left.push_back(i);
        }
        // Small entries on the diagonal would be passed over by the pivoting, and the ordering be wasted.
        for (const double least : {1e-3, 1e-4, 1e-6, 1e-9}) match_over(least, 10, left);
        match_over(0, 50, left);
        return left.empty() ? std::move(row_of_column_) : std::vector<Index>();
    }

private:
    struct Step {
        Index row, column, tried;  // the column that it holds, and how many of its entries have been followed
    };

    // Until it has read the matrix that often. Short paths come first, since a long one gives up good
    // entries.
    void match_over(double least, double most_passes, std::vector<Index>& left) {
        constexpr int short_sweeps = 2;
        least_ = least;
        scanned_ = 0;
        for (int k = 0; !left.empty() && scanned_ <= most_passes * A_.entries; ++k) {
            const Index longest = k < short_sweeps ? 2 + k : A_.rows;
            const std::size_t found = std::erase_if(left, [&](Index i) { return augment(i, longest); });
            ++sweep_;
            if (found == 0 && k >= short_sweeps) return;
        }
    }

    Index largest_free(Index i) {
        Index best = unmatched;
        double largest = least_;
        for (Index p = A_.row_start[i]; p < A_.row_start[i + 1]; ++p) {
            if (row_of_column_[A_.column[p]] != unmatched || std::abs(A_.value[p]) <= largest) continue;
            largest = std::abs(A_.value[p]);
            best = A_.column[p];
        }
        scanned_ += A_.row_start[i + 1] - A_.row_start[i];
        interruption_point(A_.row_start[i + 1] - A_.row_start[i]);
        return best;
    }

    // Follows alternating paths of up to `longest` rows to a free column.
    bool augment(Index root, Index longest) {
        path_.assign(1, {root, unmatched, 0});
        Index free = largest_free(root);
        while (free == unmatched && !path_.empty()) {
            Step& step = path_.back();
            const Index begin = A_.row_start[step.row], length = A_.row_start[step.row + 1] - begin;
            Index next = unmatched;
            for (; std::ssize(path_) < longest && step.tried < length && next == unmatched; ++step.tried) {
                const Index p = begin + (sweep_ % 2 == 0 ? step.tried : length - 1 - step.tried);
                if (seen_in_[A_.column[p]] != sweep_ && std::abs(A_.value[p]) > least_) next = A_.column[p];
            }
            if (next == unmatched) {
                path_.pop_back();
                continue;
            }
            seen_in_[next] = sweep_;
            path_.push_back({row_of_column_[next], next, 0});
            free = largest_free(row_of_column_[next]);
        }
        if (free == unmatched) return false;
        for (; !path_.empty(); path_.pop_back())
            row_of_column_[std::exchange(free, path_.back().column)] = path_.back().row;
        return true;
    }

    CsrView<double> A_;
    std::vector<Index> row_of_column_, seen_in_;  // for each column; the second is a sweep
    std::vector<Step> path_;
    int sweep_ = 0;
    double least_ = 0, scanned_ = 0;
};

}  // namespace

std::vector<Index> find_transversal(CsrView<double> A) { return Transversal(A).find(); }

}  // namespace krylith
