#include "kernels/portable/dominance.hpp"

#include "kernels/portable/by_rows.hpp"

namespace krylith {

Dominance measure_dominance(const Device& device, CsrView<double> matrix, SplitVector<double> diagonal) {
    return reduce_rows<Dominance>(
        device, matrix, [=] KRYLITH_PORTABLE(Index i, CsrView<double> A, Dominance & dominance) {
            const double own = std::abs(diagonal[i]), inverse = 1 / own;
            const bool negative = diagonal[i] < 0;
            Dominance row;  // which stays in registers
            Largest<double> both_squared;
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
                const double size = std::abs(A.value[p]);
                const double in_row = size * inverse, in_column = size / std::abs(diagonal[A.column[p]]);
                const bool opposes = (A.value[p] < 0) != negative;
                // Whole numbers add up to the same in any order.
                const double weight = static_cast<int>((in_row < 4 ? in_row : 4) * 0x1p16);
                row.opposing.add(opposes ? weight : 0);
                row.agreeing.add(opposes || A.column[p] == i ? 0 : weight);
                row.by_rows.add(in_row);
                row.by_columns.add(in_column);
                both_squared.add(in_row * in_column);
            }
            row.by_both.add(std::sqrt(both_squared.value));
            row.largest_diagonal.add(own);
            row.largest_inverse_diagonal.add(inverse);
            dominance.merge(row);
        });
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
