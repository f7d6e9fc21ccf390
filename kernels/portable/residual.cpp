#include "kernels/portable/residual.hpp"

#include <cmath>

#include "kernels/portable/hash.hpp"
#include "kernels/portable/parallel.hpp"

namespace krylith {
namespace {

struct MeasureRow {
    CsrView<double> A;
    SplitVector<double> x;
    double x_largest;
    const double* b;
    double *r, *measured;

    KRYLITH_PORTABLE void operator()(Index i, ResidualSize& size) const {
        double sum = 0, lost = 0, magnitude = std::abs(b[i]), row_norm = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const double a = A.value[p], value = x[A.column[p]];
            const double term = a * value, next = sum + term, added = next - sum;
            lost += std::fma(a, value, -term) + ((sum - (next - added)) + (term - added));
            sum = next;
            magnitude += std::abs(term);
            row_norm += std::abs(a);
        }
        const double plain = b[i] - sum, exact = plain - lost;
        r[i] = exact;
        const double worse = std::abs(plain) > std::abs(exact) ? plain : exact;  // NaN if either is
        if (measured) measured[i] = worse;
        size.norm.add(worse);
        if (worse != 0) size.backward_error.add(std::abs(worse) / (magnitude + 1e-3 * row_norm * x_largest));
    }
};

struct NoteBadWeight {
    const double* weight;
    GlobalIndex first;
    KRYLITH_PORTABLE void operator()(Index i, Occurrences& found) const {
        if (!(weight[i] > 0 && std::isfinite(weight[i]))) found.note(first + i);
    }
};

}  // namespace

Occurrences find_bad_weights(const Device& device, std::span<const double> weights, GlobalIndex first) {
    return reduce<Occurrences>(device, static_cast<Index>(weights.size()),
                               NoteBadWeight{weights.data(), first});
}

ResidualSize measure_residual(const Device& device, CsrView<double> A, SplitVector<double> x,
                              double x_largest, const double* b, double* r, double* measured) {
    device.count_work(A.bytes() + 3.0 * sizeof(double) * A.rows, 2.0 * A.entries);
    return reduce<ResidualSize>(device, A.rows, MeasureRow{A, x, x_largest, b, r, measured});
}

void add_rounding_noise(const Device& device, CsrView<double> A, SplitVector<double> x, const double* b,
                        GlobalIndex first_row, double* r) {
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        double magnitude = std::abs(b[i]);
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            magnitude += std::abs(A.value[p] * x[A.column[p]]);
        r[i] += std::copysign(0x1p-52 * magnitude, random_number(0, first_row + i));
    });
}

}  // namespace krylith
