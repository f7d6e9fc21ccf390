#include "kernels/portable/residual.hpp"

#include <cmath>

#include "kernels/portable/by_rows.hpp"
#include "kernels/portable/hash.hpp"

namespace krylith {
namespace {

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
    const MeasureRow measure{x, x_largest, b, r, measured};
    return device.is_gpu() ? reduce_rows<ResidualSize>(device, A, measure)
                           : cpu::measure_rows(device, A, measure);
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
