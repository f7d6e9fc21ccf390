#pragma once

#include <cstdint>
#include <span>

#include "kernels/array.hpp"
#include "kernels/csr.hpp"
#include "kernels/totals.hpp"

// The sizes of a matrix's rows and columns. Arrays over the columns hold the rank's own and then its halo.
// No result depends on the ranks or the threads.
namespace krylith {

struct RowShapes {
    Largest<double> off_diagonal;  // its share of a row's 1-norm; under 1/2 if the diagonal dominates
    Largest<double> row_sum;       // over the row's 1-norm, without units; 0 if A maps constants to zero
    Largest<double> turn;          // 1 - cos of the angle between a row and the same one in `earlier`
    Largest<double> drift;  // the most that two entries of a row have changed against each other since then
    Largest<double> positive_diagonal, negative_diagonal;  // 1 if there is such an entry

    KRYLITH_PORTABLE void merge(const RowShapes& other) {
        off_diagonal.merge(other.off_diagonal);
        row_sum.merge(other.row_sum);
        turn.merge(other.turn);
        drift.merge(other.drift);
        positive_diagonal.merge(other.positive_diagonal);
        negative_diagonal.merge(other.negative_diagonal);
    }
};

// weight = 1 / (|A| units), where no units means ones. `earlier` may hold earlier values on A's pattern; then
// `weight` must hold roughly their row weights on entry.
RowShapes weigh_rows(const Device& device, CsrView<double> A, std::span<const double> units,
                     std::span<const double> earlier, std::span<double> weight);

// The rest works on binary exponents, which are whole numbers, and passes over zeros.
enum class Fold { largest, sum, count };

// For each row, the place of an entry of a(i, j) 2^shift(j) whose exponent is at least `lead` above all the
// others, as that of a penalty term is; or -1. row_exponents and fold_columns skip the entries listed in
// `lone`.
Array<Index> find_lone_entries(const Device& device, CsrView<double> A, std::span<const double> shift,
                               double lead);

// For each row, the largest or the mean of the exponents of a(i, j) 2^shift(j). Returns their sum.
double row_exponents(const Device& device, CsrView<double> A, std::span<const Index> lone,
                     std::span<const double> shift, bool largest, std::span<double> exponent);

// Folds, down each column, the exponents of a(i, j) / 2^row_exponent(i).
Array<std::int64_t> fold_columns(const Device& device, CsrView<double> A, std::span<const Index> lone,
                                 std::span<const double> row_exponent, Fold fold, Index columns);
// Takes in other ranks' results for these columns.
void fold_into(const Device& device, std::span<const Index> column, std::span<const std::int64_t> theirs,
               Fold fold, std::span<std::int64_t> folded);

// The shift that brings each column's largest exponent, or its mean one if there are counts, to zero.
void column_shifts(const Device& device, std::span<const std::int64_t> folded,
                   std::span<const std::int64_t> counts, std::span<double> shift);

struct ShiftRange {
    Sum<double> sum;
    Largest<double> up, down;

    KRYLITH_PORTABLE void merge(const ShiftRange& other) {
        sum.merge(other.sum);
        up.merge(other.up);
        down.merge(other.down);
    }
};
ShiftRange range_of_shifts(const Device& device, std::span<const double> shift);

// 2^(factor (shift - top)), kept far from overflow and underflow.
Array<double> powers_of_two(const Device& device, std::span<const double> shift, double top, double factor);

}  // namespace krylith
