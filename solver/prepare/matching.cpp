#include "solver/prepare/matching.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>

#include "solver/stages.hpp"

namespace krylith {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int geometric_sweeps = 2;
// Entries that the searches may scan for the exact optimum. Most matrices need a few per entry.
constexpr double least_effort = 1e7, effort_per_entry = 20;
// The rest are logarithms.
constexpr double rounding = 1e-12;
constexpr std::array forgiven_slack{std::numbers::ln10, 3 * std::numbers::ln10, 1e4};  // the last is all
constexpr double diagonal_bonus = 1e-10;                  // settles ties, and is well above rounding
constexpr double worthwhile_gain = 0.5;                   // per row, from equilibrating the means
constexpr double widest_drift = 40 * std::numbers::ln10;  // of a row's scale from its equilibration
constexpr double widest_scale = 280 * std::numbers::ln10;

// An assignment problem with costs c_ij = -log |a_ij|. Its dual variables u and v, which keep every slack
// c_ij - u_i - v_j at or above zero, are the logarithms of the row and column scales.
class Assignment {
public:
    // Numbers the columns by first appearance, so that shuffled ones do not defeat the cache.
    explicit Assignment(const HostMatrix& A)
        : n_(A.rows()), row_start_(A.row_start), own_number_(n_, unmatched), u_(n_), v_(n_) {
        Index numbered = 0;
        column_.reserve(A.entries());
        for (const Index j : A.column) {
            if (own_number_[j] == unmatched) own_number_[j] = numbered++;
            column_.push_back(own_number_[j]);
        }
        for (Index& number : own_number_)
            if (number == unmatched) number = numbered++;
        cost_.reserve(A.entries());
        for (Index i = 0; i < n_; ++i)
            for (Index k = A.row_start[i]; k < A.row_start[i + 1]; ++k)
                cost_.push_back(-std::log(std::abs(A.value[k])) - (A.column[k] == i ? diagonal_bonus : 0));
    }

    // The matching is a largest one, and may leave rows unmatched. Augmenting moves the duals no further
    // than it must, so the scales stay near the equilibration.
    Matching solve() {
        equilibrate();
        const std::vector<double> equilibrated = u_;
        const std::vector<double> equilibrated_columns = v_;
        const double effort = least_effort + effort_per_entry * static_cast<double>(cost_.size());
        for (std::size_t tried = 0; !assign(tried < forgiven_slack.size() ? effort : infinity); ++tried) {
            u_ = equilibrated;
            v_ = equilibrated_columns;
            forgive(forgiven_slack[tried]);
        }
        limit_drift(equilibrated);
        if (std::ranges::count(column_of_row_, unmatched) > 0) equilibrate_maxima();
        centre_duals();

        const auto scale = [](double dual) {
            return std::exp(std::clamp(dual, -widest_scale, widest_scale));
        };
        Matching result{std::vector(n_, unmatched), std::vector<double>(n_), std::vector<double>(n_)};
        std::ranges::transform(u_, result.row_scale.begin(), scale);
        for (Index j = 0; j < n_; ++j) {
            result.column_scale[j] = scale(v_[own_number_[j]]);
            if (const Index i = row_of_column_[own_number_[j]]; i != unmatched) result.column_of_row[i] = j;
        }
        return result;
    }

private:
    // What a search knows of a column. No path can use a column whose distance is minus infinity.
    struct Label {
        double distance = infinity;
        Index from_row = unmatched;
    };
    // Equal distances leave the queue in order of arrival, which keeps a search among ties local.
    struct Queued {
        double distance;
        Index arrival, column;
        bool operator>(const Queued& other) const {
            return distance != other.distance ? distance > other.distance : arrival > other.arrival;
        }
    };

    // Calls visit(column, cost) for the nonzero entries of a row.
    template <class Visit>
    void for_row(Index i, Visit visit) const {
        if (i % 64 == 0) interruption_point(64.0 * (1 + row_start_[i + 1] - row_start_[i]));
        for (Index k = row_start_[i]; k < row_start_[i + 1]; ++k)
            if (cost_[k] < infinity) visit(column_[k], cost_[k]);
    }

    void pair(Index i, Index j) {
        column_of_row_[i] = j;
        row_of_column_[j] = i;
    }

    // Maxima alone keep the user's units, but cannot undo wild ones. Geometric means can, but a few tiny
    // entries throw them off. The higher sum of duals is the nearer to the optimum.
    void equilibrate() {
        const auto sum = [&] {
            return std::reduce(u_.begin(), u_.end()) + std::reduce(v_.begin(), v_.end());
        };
        equilibrate_maxima();
        const double plain_sum = sum();
        std::vector<double> plain_u = u_, plain_v = v_;
        equilibrate_means();
        equilibrate_maxima();
        if (sum() > plain_sum + worthwhile_gain * n_) return;
        u_ = std::move(plain_u);
        v_ = std::move(plain_v);
    }

    // Moves v towards geometric means of 1 in every row and column.
    void equilibrate_means() {
        struct Mean {
            double sum = 0, count = 0;
            void add(double term) { sum += term, ++count; }
            double value() const { return count > 0 ? sum / count : 0; }
        };
        std::vector<Mean> of_column;
        for (int sweep = 0; sweep < geometric_sweeps; ++sweep) {
            of_column.assign(n_, {});
            for (Index i = 0; i < n_; ++i) {
                Mean of_row;
                for_row(i, [&](Index j, double cost) { of_row.add(cost - v_[j]); });
                const double u = of_row.value();
                for_row(i, [&](Index j, double cost) { of_column[j].add(cost - u); });
            }
            std::ranges::transform(of_column, v_.begin(), &Mean::value);
        }
    }

    // Makes the largest entry of every row 1, and then that of every column.
    void equilibrate_maxima() {
        std::vector<double> least_of_column(n_, infinity);
        for (Index i = 0; i < n_; ++i) {
            double least = infinity;
            for_row(i, [&](Index j, double cost) { least = std::min(least, cost - v_[j]); });
            u_[i] = least < infinity ? least : 0;
            for_row(i, [&](Index j, double cost) {
                least_of_column[j] = std::min(least_of_column[j], cost - least);
            });
        }
        for (Index j = 0; j < n_; ++j) v_[j] = least_of_column[j] < infinity ? least_of_column[j] : 0;
    }

    // Where the best matching takes many long paths, as for central differences of a fast flow, finding
    // it takes far more than linear time. Turns entries that are nearly the largest into ties.
    void forgive(double small_slack) {
        for (Index i = 0; i < n_; ++i)
            for (Index k = row_start_[i]; k < row_start_[i + 1]; ++k)
                cost_[k] = std::max(cost_[k] - small_slack, u_[i] + v_[column_[k]]) +
                           (column_[k] == own_number_[i] ? 0 : diagonal_bonus);
        equilibrate_maxima();
    }

    double slack(Index i, Index j, double cost) const {
        const double excess = cost - u_[i] - v_[j];
        return excess > rounding ? excess : 0;
    }

    // Matches greedily, and then by augmenting paths. Gives up once these have scanned too many entries.
    bool assign(double most_scanned) {
        column_of_row_.assign(n_, unmatched);
        row_of_column_.assign(n_, unmatched);
        labels_.assign(n_, {});
        scanned_ = 0;
        for (Index i = 0; i < n_; ++i)
            for_row(i, [&](Index j, double cost) {
                if (column_of_row_[i] == unmatched && slack(i, j, cost) == 0 &&
                    row_of_column_[j] == unmatched)
                    pair(i, j);
            });
        for (Index i = 0; i < n_; ++i) {
            if (column_of_row_[i] != unmatched) continue;
            if (scanned_ > most_scanned) return false;
            augment(i);
        }
        return true;
    }

    // Dijkstra's search by slack, along alternating paths, for the nearest unmatched column.
    Index search(Index root) {
        Index nearest = unmatched, arrivals = 0;
        double shortest = infinity;
        const auto scan = [&](Index i, double so_far) {
            scanned_ += row_start_[i + 1] - row_start_[i];
            for_row(i, [&](Index j, double cost) {
                const double distance = so_far + slack(i, j, cost);
                if (distance >= shortest || distance >= labels_[j].distance) return;
                if (labels_[j].distance == infinity) reached_.push_back(j);
                labels_[j] = {distance, i};
                if (row_of_column_[j] == unmatched) {
                    nearest = j;
                    shortest = distance;
                } else {
                    queue_.push_back({distance, arrivals++, j});
                    std::ranges::push_heap(queue_, std::greater{});
                }
            });
        };
        queue_.clear();
        reached_.clear();
        scan(root, 0);
        while (!queue_.empty() && queue_.front().distance < shortest) {
            std::ranges::pop_heap(queue_, std::greater{});
            const Queued next = queue_.back();
            queue_.pop_back();
            if (next.distance == labels_[next.column].distance)
                scan(row_of_column_[next.column], next.distance);
        }
        return nearest;
    }

    void augment(Index root) {
        const Index end = search(root);
        if (end == unmatched) {
            // These columns lead only to each other, so all failed searches together take linear time.
            for (const Index j : reached_) labels_[j].distance = -infinity;
            return;
        }
        const double length = labels_[end].distance;
        u_[root] += length;
        for (const Index j : reached_) {
            if (const double gain = length - labels_[j].distance; gain > 0) {
                u_[row_of_column_[j]] += gain;
                v_[j] -= gain;
            }
            labels_[j].distance = infinity;
        }
        for (Index j = end; j != unmatched;) {
            const Index i = labels_[j].from_row, freed = column_of_row_[i];
            pair(i, j);
            j = freed;
        }
    }

    // Along a chain of rows the exact scales can grow exponentially. Matched entries stay at 1.
    void limit_drift(const std::vector<double>& equilibrated) {
        for (Index i = 0; i < n_; ++i) {
            if (column_of_row_[i] == unmatched || u_[i] <= equilibrated[i] + widest_drift) continue;
            v_[column_of_row_[i]] += u_[i] - (equilibrated[i] + widest_drift);
            u_[i] = equilibrated[i] + widest_drift;
        }
    }

    // Moves a common factor between rows and columns so that the most extreme scale is least so.
    void centre_duals() {
        if (n_ == 0) return;
        const auto rows = std::ranges::minmax(u_), columns = std::ranges::minmax(v_);
        const double shift = (std::max(rows.max, -columns.min) + std::min(rows.min, -columns.max)) / 2;
        for (double& u : u_) u -= shift;
        for (double& v : v_) v += shift;
    }

    Index n_;
    std::span<const Index> row_start_;
    std::vector<Index> own_number_, column_;
    std::vector<double> cost_, u_, v_;
    std::vector<Index> column_of_row_, row_of_column_;
    std::vector<Label> labels_;
    std::vector<Index> reached_;
    std::vector<Queued> queue_;
    double scanned_ = 0;
};

// Gives each unmatched row its own column if that is free, and otherwise the first that is.
void pair_the_rest(std::span<Index> column_of_row) {
    const auto n = static_cast<Index>(column_of_row.size());
    std::vector<bool> taken(n);
    for (const Index j : column_of_row)
        if (j != unmatched) taken[j] = true;
    const auto take = [&](Index i, Index j) {
        column_of_row[i] = j;
        taken[j] = true;
    };
    for (Index i = 0; i < n; ++i)
        if (column_of_row[i] == unmatched && !taken[i]) take(i, i);
    for (Index i = 0, j = 0; i < n; ++i) {
        if (column_of_row[i] != unmatched) continue;
        while (taken[j]) ++j;
        take(i, j);
    }
}

}  // namespace

Matching match(const HostMatrix& A) {
    Matching matching = Assignment(A).solve();
    matching.deficiency = find_deficiency(A, matching.column_of_row);
    pair_the_rest(matching.column_of_row);
    return matching;
}

}  // namespace krylith
