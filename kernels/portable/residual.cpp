#include "kernels/portable/residual.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/portable/hash.hpp"
#include "kernels/portable/measure_row.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

struct NoteBadWeight {
    const double* weight;
    GlobalIndex first;
    KRYLITH_PORTABLE void operator()(Index i, Occurrences& found) const {
        if (!(weight[i] > 0 && std::isfinite(weight[i]))) found.note(first + i);
    }
};

// Sizes are in the order of their bits, where NaN comes last.
struct NoteSize {
    const double *x, *weight;
    KRYLITH_PORTABLE void operator()(Index i, Largest<std::int64_t>& largest) const {
        const double size = std::abs(weight ? weight[i] * x[i] : x[i]);
        std::int64_t bits = 0;
        std::memcpy(&bits, &size, sizeof(bits));
        largest.add(bits & INT64_MAX);
    }
};

struct RowNoise {
    using Row = Sum<double>;
    using Total = Nothing;

    SplitVector<double> x;
    const double* b;
    GlobalIndex first_row;
    double* r;
    bool drop;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        Row magnitude{begin == A.row_start[i] ? std::abs(b[i]) : 0};
        for (Index p = begin; p < end; ++p) magnitude.add(std::abs(A.value[p] * x[A.column[p]]));
        return magnitude;
    }
    KRYLITH_PORTABLE void finish(Index i, Row magnitude, Nothing&) const {
        const double noise = 0x1p-52 * magnitude.value;
        const double chance = random_number(0, first_row + i);
        if (!drop)
            r[i] += noise * (std::copysign(0.7, chance) + 0.6 * chance);
        else if (std::abs(r[i]) <= noise)
            r[i] = 0;
    }
};

}  // namespace

Occurrences find_bad_weights(const Device& device, std::span<const double> weights, GlobalIndex first) {
    return reduce<Occurrences>(device, static_cast<Index>(weights.size()),
                               NoteBadWeight{weights.data(), first});
}

ResidualSize measure_residual(const Device& device, CsrView<double> A, SplitVector<double> x,
                              double x_largest, const double* b, double* r, double* measured,
                              InUnits in_units) {
    count_work(device, A.bytes() + 3.0 * sizeof(double) * A.rows, 2.0 * A.entries);
    const MeasureRow measure{x, x_largest, b, r, measured, in_units};
    return device.is_gpu() ? sum_rows(device, A, measure)
                           : with_long_rows(device, A, measure, cpu::measure_whole_rows(device, A, measure));
}

std::vector<ResidualSize> measure_residuals(const Device& device, CsrView<double> A,
                                            std::span<const ResidualTerms> terms) {
    std::vector<ResidualSize> sizes;
    if (device.is_gpu() || terms.size() < most_vectors / 2) {
        for (const auto& [x, x_largest, b, r, in_units] : terms)
            sizes.push_back(
                measure_residual(device, A, {x, nullptr, A.rows}, x_largest, b, r, nullptr, in_units));
        return sizes;
    }
    cpu::MeasureRows measures{};
    for (std::size_t k = 0; k < measures.size(); ++k) {  // spare lanes repeat the last
        const auto& [x, x_largest, b, r, in_units] = terms[std::min(k, terms.size() - 1)];
        measures[k] = {{x, nullptr, A.rows}, x_largest, b, r, nullptr, in_units};
    }
    const auto count = static_cast<double>(terms.size());
    count_work(device, A.bytes() + 3 * count * sizeof(double) * A.rows, 2 * count * A.entries);
    const auto found = cpu::measure_whole_rows(device, A, measures);
    for (std::size_t k = 0; k < terms.size(); ++k)
        sizes.push_back(with_long_rows(device, A, measures[k], found[k]));
    return sizes;
}

double largest_size(const Device& device, std::span<const double> x, std::span<const double> weights) {
    const NoteSize note{x.data(), weights.empty() ? nullptr : weights.data()};
    const std::int64_t bits = reduce<Largest<std::int64_t>>(device, static_cast<Index>(x.size()), note).value;
    double size = 0;
    std::memcpy(&size, &bits, sizeof(size));
    return std::isnan(size) ? INFINITY : size;
}

void add_rounding_noise(const Device& device, CsrView<double> A, SplitVector<double> x, const double* b,
                        GlobalIndex first_row, double* r) {
    sum_rows(device, A, RowNoise{x, b, first_row, r, false});
}

void drop_rounding_noise(const Device& device, CsrView<double> A, SplitVector<double> x, const double* b,
                         double* r) {
    sum_rows(device, A, RowNoise{x, b, 0, r, true});
}

}  // namespace krylith
