#pragma once

#include <cmath>

#include "kernels/multivector.hpp"
#include "kernels/portable/residual.hpp"
#include "kernels/portable/row_sums.hpp"

namespace krylith {

// sum += term, where `lost` gathers what that rounding takes, and the `error` that the term came with.
KRYLITH_PORTABLE inline void add_compensated(double term, double error, double& sum, double& lost) {
    const double next = sum + term, added = next - sum;
    lost += error + ((sum - (next - added)) + (term - added));
    sum = next;
}

// measure_residual's work on each row.
struct MeasureRow {
    struct Row {
        double sum = 0, lost = 0;  // of A x: as rounded, and what the roundings took from it
        double magnitude = 0;      // of |A||x| + |b|
        double norm = 0;           // of |A|

        KRYLITH_PORTABLE void add(double term, double error) { add_compensated(term, error, sum, lost); }
        KRYLITH_PORTABLE void merge(const Row& next) {
            add(next.sum, next.lost);
            magnitude += next.magnitude;
            norm += next.norm;
        }
    };
    using Total = ResidualSize;

    SplitVector<double> x;
    double x_largest;
    const double* b;
    double *r, *measured;
    InUnits in_units;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        Row row;
        if (begin == A.row_start[i]) row.magnitude = std::abs(b[i]);
        for (Index p = begin; p < end; ++p) {
            const double a = A.value[p], value = x[A.column[p]], term = a * value;
            row.add(term, std::fma(a, value, -term));
            row.magnitude += std::abs(term);
            row.norm += std::abs(a);
        }
        return row;
    }

    KRYLITH_PORTABLE void finish(Index i, const Row& row, ResidualSize& size) const {
        const double plain = b[i] - row.sum;
        r[i] = plain - row.lost;
        const double worse = worse_of(plain, plain - row.lost);
        if (measured) measured[i] = worse;
        size.norm.add(worse);
        if (worse == 0) return;
        const double in_those = in_units.row_weight ? in_units.x_largest / in_units.row_weight[i] : INFINITY;
        size.backward_error.add(backward_error(worse, row.magnitude, row.norm * x_largest, in_those));
    }

    // The larger size, or NaN if either is. Keeping its sign would take a branch that no CPU can predict.
    static KRYLITH_PORTABLE double worse_of(double plain, double exact) {
        const double of_plain = std::abs(plain), of_exact = std::abs(exact);
        return of_plain > of_exact ? of_plain : of_exact;
    }
    // A row's reach is its norm times the largest unknown.
    static KRYLITH_PORTABLE double backward_error(double residual, double magnitude, double reach,
                                                  double reach_in_units) {
        return std::abs(residual) / (magnitude + 1e-3 * (reach < reach_in_units ? reach : reach_in_units));
    }
};

namespace cpu {
OfWholeRows<ResidualSize> measure_whole_rows(const Device& device, CsrView<double> A,
                                             const MeasureRow& measure);
// The same for most_vectors at once, whose x have no halo.
using MeasureRows = std::array<MeasureRow, most_vectors>;
std::array<OfWholeRows<ResidualSize>, most_vectors> measure_whole_rows(const Device& device,
                                                                       CsrView<double> A,
                                                                       const MeasureRows& measures);
}  // namespace cpu

}  // namespace krylith
