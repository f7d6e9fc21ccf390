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
constexpr double least_lead = 10;   // in powers of two, of an entry that stands alone in its row

// Over all ranks, for the columns that this one owns.
Array<std::int64_t> fold_whole_columns(const Matrix& A, std::span<const Index> lone,
                                       std::span<const double> row_exponent, Fold fold) {
    const Device& device = A.device();
    const Partition& columns = A.columns();
    Array<std::int64_t> folded =
        fold_columns(device, A.local(), lone, row_exponent, fold, columns.count() + A.halo().size());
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
    // The averages skip the `lone` entries, each of which dwarfs the rest of its row.
    explicit Shifts(Matrix& A, std::span<const Index> lone = {})
        : A_(A),
          lone_(lone),
          shift_(zeros<double>(A.device(), A.rows().count())),
          row_exponent_(zeros<double>(A.device(), shift_.size())) {}

    // Gives all rows the same scale, so that every difference in size is put down to the columns.
    void blame_columns() {
        const double mean = scale_rows(lone_, false) / static_cast<double>(A_.rows().total());
        row_exponent_ = sequence(A_.device(), A_.rows().count(), std::rint(mean), 0);
        column_shifts(A_.device(), fold(lone_, Fold::sum), fold(lone_, Fold::count), shift_);
    }
    // Towards entries whose geometric mean is 1 in each row and column (Curtis and Reid, 1972). That undoes
    // any scaling that varies from one unknown to the next, but tiny and huge entries mislead it. The scale
    // of a whole region stays with the rows, unless blame_columns() came first.
    void average() {
        const Array<std::int64_t> counts = fold(lone_, Fold::count);
        for (int sweep = 0; sweep < averaging_sweeps; ++sweep) {
            scale_rows(lone_, false);
            column_shifts(A_.device(), fold(lone_, Fold::sum), counts, shift_);
        }
    }
    // To a largest entry of 1 in each row and column.
    void level() {
        scale_rows({}, true);
        column_shifts(A_.device(), fold({}, Fold::largest), {}, shift_);
    }
    // The best scalings minimise this; it is the dual of matching for the largest product.
    double badness() {
        const double of_rows = scale_rows({}, true);
        return of_rows - range().sum.value;
    }
    ShiftRange range() const { return A_.comm().merged(range_of_shifts(A_.device(), shift_)); }
    bool is_spread() const {
        const ShiftRange all = range();
        return all.up.value + all.down.value >= least_spread;
    }
    std::span<const double> values() const { return shift_; }

private:
    double scale_rows(std::span<const Index> lone, bool largest) {
        return A_.comm().sum(
            row_exponents(A_.device(), A_.local(), lone, extended(A_, shift_), largest, row_exponent_));
    }
    Array<std::int64_t> fold(std::span<const Index> lone, Fold how) const {
        return fold_whole_columns(A_, lone, row_exponent_, how);
    }

    Matrix& A_;
    std::span<const Index> lone_;
    Array<double> shift_, row_exponent_;
};

bool columns_differ(Matrix& A) {
    Shifts shifts(A);
    shifts.blame_columns();
    return shifts.is_spread();
}

// Finds penalty terms. Such an entry says nothing of its unknown's unit, and scaling by it would let that
// unknown dwarf all others.
Array<Index> lone_entries(Matrix& A) {
    Shifts rough(A);
    rough.average();
    return find_lone_entries(A.device(), A.local(), extended(A, rough.values()), least_lead);
}

}  // namespace

void Equilibration::expect_new_values() {
    // The old values serve to tell how far A has drifted. A diagonally dominant matrix has its own error
    // bound, and needs no copy.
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
    Shifts levelled(A_);
    levelled.level();
    // Levelling is blind to a region whose unknowns share a unit, which shows only along its border.
    const bool needs_units = levelled.is_spread();
    if (!needs_units && !columns_differ(A_)) return;

    const Array<Index> lone = lone_entries(A_);
    Shifts from_rows(A_, lone), from_columns(A_, lone);
    from_columns.blame_columns();
    // An averaged scaling wins a tie, since level() alone stops at the first scaling that will do. Where
    // level() found no need for units, it must win clearly.
    const Shifts* best = &levelled;
    double to_match = levelled.badness() - (needs_units ? 0 : least_spread);
    for (Shifts* averaged : {&from_rows, &from_columns}) {
        averaged->average();
        averaged->level();
        if (const double badness = averaged->badness(); badness <= to_match)
            best = averaged, to_match = badness;
    }
    if (!needs_units && !best->is_spread()) return;
    const double top = best->range().up.value;
    inverse_units_ = powers_of_two(A_.device(), best->values(), top, -1);
    units_ = extended(A_, powers_of_two(A_.device(), best->values(), top, 1));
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
