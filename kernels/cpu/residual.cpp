#include "kernels/cpu/threads.hpp"
#include "kernels/portable/measure_row.hpp"

namespace krylith::cpu {
namespace {

// Where the processor's own fused multiply-add may not be assumed, each is a call into the C library.
#if defined(__x86_64__) && !defined(__clang__)
#define KRYLITH_WITH_FMA __attribute__((target_clones("fma", "default"), flatten))
#else
#define KRYLITH_WITH_FMA
#endif

KRYLITH_WITH_FMA OfWholeRows<ResidualSize> measure_part(CsrView<double> A, SumWholeRow<MeasureRow> measure,
                                                        Index begin, Index end) {
    OfWholeRows<ResidualSize> found;
    for (Index i = begin; i < end; ++i) {
        __builtin_prefetch(A.value + A.row_start[i] + 256);
        __builtin_prefetch(A.column + A.row_start[i] + 512);
        measure(i, A, found);
    }
    return found;
}

struct FoundInEach : std::array<OfWholeRows<ResidualSize>, most_vectors> {
    void merge(const FoundInEach& other) {
        for (int k = 0; k < most_vectors; ++k) (*this)[k].merge(other[k]);
    }
};

using OfEach = std::array<double, most_vectors>;

// The same work with the vectors side by side in the processor's lanes. It sums squares at one scale, and is
// done again the plain way for a vector whose residuals are too large or too small for that.
KRYLITH_WITH_FMA FoundInEach measure_part(CsrView<double> A, const MeasureRows& measures, Index begin,
                                          Index end) {
    std::array<const double*, most_vectors> xs{}, bs{};
    std::array<double*, most_vectors> rs{};
    OfEach x_largest{}, largest_in_units{}, squares{}, largest{}, least{}, backward{};
    const double* row_weight = measures[0].in_units.row_weight;
    for (int k = 0; k < most_vectors; ++k) {
        xs[k] = measures[k].x.owned, bs[k] = measures[k].b, rs[k] = measures[k].r;
        x_largest[k] = measures[k].x_largest;
        largest_in_units[k] = row_weight != nullptr ? measures[k].in_units.x_largest : INFINITY;
        least[k] = 1;
    }
    Largest<Index> longest_left_out;
    for (Index i = begin; i < end; ++i) {
        const Index first = A.row_start[i], last = A.row_start[i + 1];
        if (last - first > longest_whole_row) {
            longest_left_out.add(last - first);
            continue;
        }
        OfEach sum{}, lost{}, magnitude{}, b{}, x{}, r{};
        double norm = 0;
        for (int k = 0; k < most_vectors; ++k) b[k] = bs[k][i];
        for (int k = 0; k < most_vectors; ++k) magnitude[k] = std::abs(b[k]);
        for (Index p = first; p < last; ++p) {
            const double a = A.value[p];
            for (int k = 0; k < most_vectors; ++k) x[k] = xs[k][A.column[p]];
#pragma omp simd
            for (int k = 0; k < most_vectors; ++k) {
                const double term = a * x[k];
                add_compensated(term, std::fma(a, x[k], -term), sum[k], lost[k]);
                magnitude[k] += std::abs(term);
            }
            norm += std::abs(a);
        }
        const double weight = row_weight != nullptr ? row_weight[i] : 1;
#pragma omp simd
        for (int k = 0; k < most_vectors; ++k) {
            const double plain = b[k] - sum[k];
            r[k] = plain - lost[k];
            const double size = MeasureRow::worse_of(plain, r[k]), unless_zero = size == 0 ? 1 : size;
            const double error = MeasureRow::backward_error(size, magnitude[k], norm * x_largest[k],
                                                            largest_in_units[k] / weight);
            squares[k] += size * size;
            largest[k] = size > largest[k] ? size : largest[k];
            least[k] = unless_zero < least[k] ? unless_zero : least[k];
            backward[k] = error > backward[k] ? error : backward[k];
        }
        for (int k = 0; k < most_vectors; ++k) rs[k][i] = r[k];
    }
    FoundInEach found;
    for (int k = 0; k < most_vectors; ++k)
        found[k] = least[k] >= Norm::least_ordinary && largest[k] <= Norm::most_ordinary
                       ? OfWholeRows<ResidualSize>{{{0, squares[k], 0, {largest[k]}}, {backward[k]}},
                                                   longest_left_out}
                       : measure_part(A, SumWholeRow<MeasureRow>{measures[k]}, begin, end);
    return found;
}

}  // namespace

std::array<OfWholeRows<ResidualSize>, most_vectors> measure_whole_rows(const Device& device,
                                                                       CsrView<double> A,
                                                                       const MeasureRows& measures) {
    return merge_parts<FoundInEach>(
        device, A.rows, [&](Index begin, Index end) { return measure_part(A, measures, begin, end); });
}

OfWholeRows<ResidualSize> measure_whole_rows(const Device& device, CsrView<double> A,
                                             const MeasureRow& measure) {
    return merge_parts<OfWholeRows<ResidualSize>>(device, A.rows, [&](Index begin, Index end) {
        return measure_part(A, SumWholeRow<MeasureRow>{measure}, begin, end);
    });
}

}  // namespace krylith::cpu
