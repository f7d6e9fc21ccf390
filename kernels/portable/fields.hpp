#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

// Telling a coupled system's fields apart. Labels are doubles, because that is what a halo exchange carries.
// Arrays that are indexed by column include the halo.
namespace krylith {

// The positions that hold this label, in order.
Array<Index> labelled(const Device& device, std::span<const double> labels, double label);

// 1 where x is zero, and 0 elsewhere.
Array<double> mark_zeros(const Device& device, std::span<const double> x);

// The rows whose sum over their diagonal entry lies between these.
Index count_row_sums(const Device& device, CsrView<double> A, double least, double most);

// Twins are rows with the same hash.
struct TwinRanks {
    Array<double> rank;  // among the row's twins: by falling key, and then by number
    Array<Index> first;  // the column of the twin of rank 0
    Index misfits = 0;   // rows that are not one of `count`
};
TwinRanks rank_twins(const Device& device, CsrView<double> A, SplitNumbers columns,
                     std::span<const double> hashes, std::span<const double> keys, int count);

// For each entry off the diagonal, the signed square root of a_ij a_ji / (a_ii a_jj), which no scaling
// changes. It is positive within a diffusing field, and negative between a field and its constraint.
Array<double> affinities(const Device& device, CsrView<double> A, SplitNumbers columns,
                         CsrView<double> mirror, SplitNumbers mirror_columns,
                         std::span<const double> diagonal);

// The rest take the matrix of affinities. A side is 1 for a constraint, 0 for any other row, and 1/2
// while it is unknown.

// The sum of the squares of each row's entries of this sign.
Array<double> squares_of_sign(const Device& device, CsrView<double> affinity, int sign);
// Constraints are fewer than the unknowns that they bind, so each meets more opposition than its opponents.
Array<double> guess_sides(const Device& device, CsrView<double> affinity, std::span<const double> opposed,
                          std::span<const double> diagonal);

// Sums of squared affinities, and a count of rows.
struct Vote {
    Sum<double> opposing, opposing_across, agreeing_across;
    Sum<GlobalIndex> changed;

    KRYLITH_PORTABLE void merge(const Vote& other) {
        opposing.merge(other.opposing);
        opposing_across.merge(other.opposing_across);
        agreeing_across.merge(other.agreeing_across);
        changed.merge(other.changed);
    }
};
// Each row takes the side that suits its neighbours' best. The sums are of the sides before that.
Vote vote_on_sides(const Device& device, CsrView<double> affinity, std::span<const double> before,
                   std::span<const double> diagonal, std::span<double> after);
// A row of unknown side takes one if its neighbours pull with over `share` of its affinities. Returns how
// many are left.
Index spread_sides(const Device& device, CsrView<double> affinity, std::span<const double> before,
                   double share, std::span<double> after);

}  // namespace krylith
