#pragma once

#include <cmath>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/row_sums.hpp"

namespace krylith {

// measure_residual's work on each row.
struct MeasureRow {
    struct Row {
        double sum = 0, lost = 0;  // of A x: as rounded, and what the roundings took from it
        double magnitude = 0;      // of |A||x| + |b|
        double norm = 0;           // of |A|

        // `error` is what the term itself has lost.
        KRYLITH_PORTABLE void add(double term, double error) {
            const double next = sum + term, added = next - sum;
            lost += error + ((sum - (next - added)) + (term - added));
            sum = next;
        }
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
        const double plain = b[i] - row.sum, exact = plain - row.lost;
        r[i] = exact;
        const double worse = std::abs(plain) > std::abs(exact) ? plain : exact;  // NaN if either is
        if (measured) measured[i] = worse;
        size.norm.add(worse);
        if (worse == 0) return;
        double reach = row.norm * x_largest;
        if (in_units.row_weight) reach = std::fmin(reach, in_units.x_largest / in_units.row_weight[i]);
        size.backward_error.add(std::abs(worse) / (row.magnitude + 1e-3 * reach));
    }
};

namespace cpu {
OfWholeRows<ResidualSize> measure_whole_rows(const Device& device, CsrView<double> A,
                                             const MeasureRow& measure);
}

}  // namespace krylith
