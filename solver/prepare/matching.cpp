#include "solver/prepare/matching.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

namespace krylith {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int geometric_sweeps = 3;
// The rest are logarithms.
constexpr double diagonal_bonus = 1e-10;                  // settles ties, and is well above rounding
constexpr double widest_drift = 40 * std::numbers::ln10;  // of a row's scale from its equilibration
constexpr double widest_scale = 280 * std::numbers::ln10;

// An assignment problem with costs c_ij = -log |a_ij|. Its dual variables u and v, which keep every slack
// c_ij - u_i - v_j at or above zero, are the logarithms of the row and column scales.
class Assignment {
public:
    explicit Assignment(const HostMatrix& A)
        : A_(A), n_(A.rows()), u_(n_), v_(n_), column_of_row_(n_, unmatched), row_of_column_(n_, unmatched) {
        cost_.reserve(A.entries());
        for (Index i = 0; i < n_; ++i)
            for (Index k = A.row_start[i]; k < A.row_start[i + 1]; ++k)
                cost_.push_back(-std::log(std::abs(A.value[k])) - (A.column[k] == i ? diagonal_bonus : 0));
    }

    // Augmenting moves the duals no further than it must, so the scales stay near the equilibration.
    Matching solve() && {
        equilibrate_means();
        equilibrate_maxima();
        const std::vector<double> equilibrated = u_;
        match_greedily();
        labels_.resize(n_);
        for (Index i = 0; i < n_; ++i)
            if (column_of_row_[i] == unmatched) augment(i);

        Matching result{.deficiency = find_deficiency(A_, column_of_row_, row_of_column_)};
        limit_drift(equilibrated);
        if (result.deficiency.missing > 0) {
            equilibrate_maxima();
            pair_the_rest();
        }
        centre_duals();
        result.column_of_row = std::move(column_of_row_);
        result.row_scale = scales(std::move(u_));
        result.column_scale = scales(std::move(v_));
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
        for (Index k = A_.row_start[i]; k < A_.row_start[i + 1]; ++k)
            if (cost_[k] < infinity) visit(A_.column[k], cost_[k]);
    }

    void pair(Index i, Index j) {
        column_of_row_[i] = j;
        row_of_column_[j] = i;
    }

    // Brings the geometric means of rows and columns towards 1. Unlike scaling by maxima, this undoes
    // arbitrary units, after which most rows prefer the column that they will end up with.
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

    void match_greedily() {
        for (Index i = 0; i < n_; ++i)
            for_row(i, [&](Index j, double cost) {
                if (column_of_row_[i] == unmatched && cost - u_[i] <= v_[j] && row_of_column_[j] == unmatched)
                    pair(i, j);
            });
    }

    // Dijkstra's search by slack, along alternating paths, for the nearest unmatched column.
    Index search(Index root) {
        Index nearest = unmatched, arrivals = 0;
        double shortest = infinity;
        const auto scan = [&](Index i, double so_far) {
            for_row(i, [&](Index j, double cost) {
                const double distance = so_far + std::max(cost - u_[i] - v_[j], 0.0);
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

    void pair_the_rest() {
        for (Index i = 0; i < n_; ++i)
            if (column_of_row_[i] == unmatched && row_of_column_[i] == unmatched) pair(i, i);
        for (Index i = 0, j = 0; i < n_; ++i) {
            if (column_of_row_[i] != unmatched) continue;
            while (row_of_column_[j] != unmatched) ++j;
            pair(i, j);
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

    static std::vector<double> scales(std::vector<double> duals) {
        for (double& dual : duals) dual = std::exp(std::clamp(dual, -widest_scale, widest_scale));
        return duals;
    }

    const HostMatrix& A_;
    Index n_;
    std::vector<double> cost_, u_, v_;
    std::vector<Index> column_of_row_, row_of_column_;
    std::vector<Label> labels_;
    std::vector<Index> reached_;
    std::vector<Queued> queue_;
};

}  // namespace

Matching match(const HostMatrix& A) { return Assignment(A).solve(); }

}  // namespace krylith
