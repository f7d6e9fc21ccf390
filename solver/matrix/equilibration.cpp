#include "solver/matrix/equilibration.hpp"

#include <cmath>
#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {
namespace {

using Matrix = DistributedMatrix<double>;

constexpr double most_angle = 0.45;  // 26 degrees
constexpr int averaging_sweeps = 6;
constexpr double least_spread = 7;  // in powers of two; units closer than this are all alike

// Over all ranks, for the columns that this one owns.
Array<std::int64_t> fold_whole_columns(const Matrix& A, std::span<const double> row_exponent, Fold fold) {
    const Device& device = A.device();
    const Partition& columns = A.columns();
    Array<std::int64_t> folded =
        fold_columns(device, A.local(), row_exponent, fold, columns.count() + A.halo().size());
    if (A.comm().size() == 1) return folded;
    Parcels<Index> places{{}, std::vector<std::int64_t>(A.comm().size())};
    for (const GlobalIndex j : A.halo().wanted) {
        const int owner = columns.owner(j);
        places.values.push_back(static_cast<Index>(j - columns.starts()[owner]));
        ++places.counts[owner];
    }
    const auto of_halo = to_host(device, std::span<const std::int64_t>(folded).subspan(columns.count()));
    const Array<Index> own_places = to_device(device, A.comm().exchange(places).values);
    const auto theirs = A.comm().exchange<std::int64_t>(of_halo, places.counts).values;
    fold_into(device, own_places, to_device(device, theirs), fold, folded);
    return folded;
}

// The columns' scales, as exponents, improved by scaling the rows and the columns in turn.
class Shifts {
public:
    explicit Shifts(Matrix& A)
        : A_(A),
          shift_(zeros<double>(A.device(), A.rows().count())),
          row_exponent_(A.device(), shift_.size()) {}

    // Towards entries whose geometric mean is 1 in each row and column (Curtis and Reid, 1972). That undoes
    // any scaling, but tiny entries mislead it.
    void average() {
        const Array<std::int64_t> counts = fold_whole_columns(A_, shift_, Fold::count);
        for (int sweep = 0; sweep < averaging_sweeps; ++sweep) {
            scale_rows(false);
            column_shifts(A_.device(), fold_whole_columns(A_, row_exponent_, Fold::sum), counts, shift_);
        }
    }
    // To a largest entry of 1 in each row and column.
    void level() {
        scale_rows(true);
        column_shifts(A_.device(), fold_whole_columns(A_, row_exponent_, Fold::largest), {}, shift_);
    }
    // The best scalings minimise this; it is the dual of matching for the largest product.
    double badness() { return scale_rows(true) - range().sum.value; }
    ShiftRange range() const { return A_.comm().merged(range_of_shifts(A_.device(), shift_)); }
    std::span<const double> values() const { return shift_; }

private:
    double scale_rows(bool largest) {
        return A_.comm().sum(
            row_exponents(A_.device(), A_.local(), extended(A_, shift_), largest, row_exponent_));
    }

    Matrix& A_;
    Array<double> shift_, row_exponent_;
};

bool is_spread(const ShiftRange& range) { return range.up.value + range.down.value >= least_spread; }

}  // namespace

void Equilibration::expect_new_values() {
    // A dominant diagonal tells all there is to know at each step, so nothing is kept for it.
    if (is_current_ && !has_earlier_ && !is_dominant()) {
        earlier_ = to_device(A_.device(), A_.values());
        has_earlier_ = true;
    }
    is_current_ = false;
}

void Equilibration::forget() {
    is_current_ = has_earlier_ = false;
    earlier_ = {};
}

void Equilibration::bring_up_to_date() {
    if (is_current_) return;
    if (has_earlier_) weigh();
    if (!has_earlier_ || earlier_angle_ + std::sqrt(2 * shapes_.turn.value) > most_angle) {
        forget();
        earlier_angle_ = 0;
        ++generation_;
        has_units_ = false;
        units_ = {};
        inverse_units_ = {};
        row_weights_ = Array<double>(A_.device(), A_.rows().count());
        weigh();
        // Where the diagonal matters in each row, every column matters.
        if (shapes_.off_diagonal.value > 0.99) choose_units();
    }
    A_.comm().agree();
    is_current_ = true;
}

void Equilibration::drift_from_here() {
    earlier_angle_ += std::sqrt(2 * shapes_.turn.value);
    shapes_.turn = shapes_.drift = {};
    if (has_earlier_) copy(A_.device(), A_.values(), earlier_);
}

void Equilibration::weigh() {
    shapes_ = A_.comm().merged(weigh_rows(A_.device(), A_.local(), units_, earlier_, row_weights_));
}

void Equilibration::choose_units() {
    Shifts levelled(A_), averaged(A_);
    levelled.level();
    if (!is_spread(levelled.range())) return;
    averaged.average();
    averaged.level();
    const double margin = 0.25 * static_cast<double>(A_.rows().total());
    const double of_averaged = averaged.badness(), of_levelled = levelled.badness();
    const Shifts& best = of_averaged < of_levelled - margin ? averaged : levelled;
    const double top = best.range().up.value;
    inverse_units_ = powers_of_two(A_.device(), best.values(), top, -1);
    units_ = extended(A_, powers_of_two(A_.device(), best.values(), top, 1));
    has_units_ = true;
    weigh();
}

Array<double> Equilibration::in_units(std::span<const double> x) const {
    Array<double> result = to_device(A_.device(), x);
    if (has_units_) krylith::weigh<double, double, double>(A_.device(), inverse_units_, result, result);
    return result;
}

void Equilibration::from_units(std::span<double> x) const {
    if (has_units_)
        krylith::weigh<double, double, double>(A_.device(), std::span<const double>(units_).first(x.size()),
                                               x, x);
}

double Equilibration::dominance_bound() const {
    const double margin = 1 - 2 * shapes_.off_diagonal.value;
    return margin > 0 ? 1 / margin : INFINITY;
}

}  // namespace krylith
