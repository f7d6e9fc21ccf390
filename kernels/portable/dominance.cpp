#include "kernels/portable/dominance.hpp"

#include "kernels/portable/row_sums.hpp"

namespace krylith {
namespace {

struct MeasureDominance {
    using Row = Dominance;
    using Total = Dominance;

    SplitVector<double> diagonal;
    Index rows;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        const double own = std::abs(diagonal[i]), inverse = 1 / own;
        const bool negative = diagonal[i] < 0;
        Dominance row;
        Largest<double> both_squared;
        for (Index p = begin; p < end; ++p) {
            const double size = std::abs(A.value[p]);
            const double in_row = size * inverse, in_column = size / std::abs(diagonal[A.column[p]]);
            const bool opposes = (A.value[p] < 0) != negative;
            // Whole numbers add up to the same in any order.
            const double weight = static_cast<int>((in_row < 4 ? in_row : 4) * Dominance::unit);
            row.opposing.add(opposes ? weight : 0);
            row.agreeing.add(opposes || A.column[p] == i ? 0 : weight);
            row.by_rows.add(in_row);
            row.by_columns.add(in_column);
            both_squared.add(in_row * in_column);
            row.above_diagonal.add(A.column[p] > i && A.column[p] < rows ? in_row * in_column : 0);
            row.below_diagonal.add(A.column[p] < i ? in_row * in_column : 0);
        }
        row.by_both.add(std::sqrt(both_squared.value));
        row.largest_diagonal.add(own);
        row.largest_inverse_diagonal.add(inverse);
        return row;
    }
    KRYLITH_PORTABLE void finish(Index, const Row& row, Total& total) const { total.merge(row); }
};

}  // namespace

Dominance measure_dominance(const Device& device, CsrView<double> matrix, SplitVector<double> diagonal) {
    return sum_rows(device, matrix, MeasureDominance{diagonal, matrix.rows});
}

Array<double> inverse_powers(const Device& device, std::span<const double> x, double power) {
    Array<double> result(device, x.size());
    double* to = result.data();
    const double* from = x.data();
    for_each(device, static_cast<Index>(x.size()), [=] KRYLITH_PORTABLE(Index i) {
        const double size = std::abs(from[i]);
        to[i] = power == 0 || size == 0 ? 1 : 1 / (power == 1 ? size : std::sqrt(size));
    });
    return result;
}

}  // namespace krylith
