#include "kernels/portable/equilibration.hpp"

#include <cmath>
#include <cstring>

#include "kernels/portable/atomics.hpp"
#include "kernels/portable/row_sums.hpp"

namespace krylith {
namespace {

// Added to exponents, it makes them positive, so that zero can stand for none.
constexpr std::int64_t bias = 1 << 20;

KRYLITH_PORTABLE inline int exponent_of(double value) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(bits));
    return static_cast<int>((bits >> 52) & 0x7ff) - 1023;
}

template <class T>
const T* or_null(std::span<const T> values) {
    return values.empty() ? nullptr : values.data();
}

struct WeighRow {
    struct Row {
        double size = 0, diagonal = 0, plain_size = 0, plain_sum = 0;
        double now_now = 0, now_then = 0, then_then = 0;
        double least_ratio = INFINITY, most_ratio = 0;  // of now to then

        KRYLITH_PORTABLE void merge(const Row& next) {
            size += next.size, diagonal += next.diagonal;
            plain_size += next.plain_size, plain_sum += next.plain_sum;
            now_now += next.now_now, now_then += next.now_then, then_then += next.then_then;
            least_ratio = next.least_ratio < least_ratio ? next.least_ratio : least_ratio;
            most_ratio = next.most_ratio > most_ratio ? next.most_ratio : most_ratio;
        }
    };
    using Total = RowShapes;

    const double *units, *earlier;
    double* weight;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        Row row;
        for (Index p = begin; p < end; ++p) {
            const double unit = units ? units[A.column[p]] : 1, entry = A.value[p] * unit;
            row.size += std::abs(entry);
            if (A.column[p] == i) row.diagonal = entry;
            row.plain_size += std::abs(A.value[p]);
            row.plain_sum += A.value[p];
            if (!earlier) continue;
            const double now = entry * weight[i], then = earlier[p] * unit * weight[i];
            row.now_now += now * now, row.now_then += now * then, row.then_then += then * then;
            if (A.value[p] == 0 && earlier[p] == 0) continue;
            const double ratio = A.value[p] / earlier[p];
            row.least_ratio = ratio < row.least_ratio ? ratio : row.least_ratio;
            row.most_ratio = ratio > row.most_ratio ? ratio : row.most_ratio;
        }
        return row;
    }
    KRYLITH_PORTABLE void finish(Index i, const Row& row, RowShapes& shapes) const {
        weight[i] = row.size == 0 ? 1 : 1 / std::fmin(std::fmax(row.size, 1e-300), 1e300);
        shapes.off_diagonal.add(row.diagonal != 0 ? 1 - std::abs(row.diagonal) / row.size : 1);
        (row.diagonal > 0 ? shapes.positive_diagonal : shapes.negative_diagonal).add(1);
        if (row.plain_size > 0) shapes.row_sum.add(std::fmin(std::abs(row.plain_sum) / row.plain_size, 1.0));
        if (row.now_now == 0 && row.then_then == 0) return;
        shapes.drift.add(row.least_ratio > 0 ? row.most_ratio / row.least_ratio - 1 : 1);
        const double cosine = row.now_then / (std::sqrt(row.now_now) * std::sqrt(row.then_then));
        shapes.turn.add(cosine > 0 ? 1 - cosine : 1);
    }
};

struct FindLoneEntry {
    struct Row {
        double first = 0, second = 0;  // the largest exponents, biased
        Index place = -1;              // of the first

        KRYLITH_PORTABLE void merge(const Row& next) {
            second = std::fmax(std::fmin(first, next.first), std::fmax(second, next.second));
            if (next.first > first) first = next.first, place = next.place;
        }
    };
    using Total = Nothing;

    const double* shift;
    double lead;
    Index* lone;

    KRYLITH_PORTABLE Row sum(Index, CsrView<double> A, Index begin, Index end) const {
        Row row;
        for (Index p = begin; p < end; ++p)
            if (A.value[p] != 0) row.merge({exponent_of(A.value[p]) + shift[A.column[p]] + bias, 0, p});
        return row;
    }
    KRYLITH_PORTABLE void finish(Index i, const Row& row, Nothing&) const {
        lone[i] = row.first - row.second >= lead ? row.place : -1;
    }
};

struct RowExponent {
    struct Row {
        double sum = 0, count = 0;
        Largest<double> biased;

        KRYLITH_PORTABLE void merge(const Row& next) {
            sum += next.sum, count += next.count;
            biased.merge(next.biased);
        }
    };
    using Total = Sum<double>;

    const Index* lone;
    const double* shift;
    bool largest;
    double* exponent;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        Row row;
        for (Index p = begin; p < end; ++p) {
            if (A.value[p] == 0 || (lone && lone[i] == p)) continue;
            const double shifted = exponent_of(A.value[p]) + shift[A.column[p]];
            row.merge({shifted, 1, {shifted + bias}});
        }
        return row;
    }
    KRYLITH_PORTABLE void finish(Index i, const Row& row, Total& total) const {
        exponent[i] = row.count == 0 ? 0 : largest ? row.biased.value - bias : std::rint(row.sum / row.count);
        total.add(exponent[i]);
    }
};

KRYLITH_PORTABLE inline void fold_one(Fold fold, std::int64_t& folded, std::int64_t term) {
    if (fold == Fold::largest)
        atomic_max(folded, term);
    else
        atomic_add(folded, term);
}

struct FoldColumns {
    using Row = Nothing;
    using Total = Nothing;

    const Index* lone;
    const double* row_exponent;
    Fold fold;
    std::int64_t* folded;
    bool alone;  // one thread does it all, and need lock nothing

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        const Index passed_over = lone ? lone[i] : -1;
        const std::int64_t offset = bias - static_cast<std::int64_t>(row_exponent[i]);
        for (Index p = begin; p < end; ++p) {
            if (A.value[p] == 0 || p == passed_over) continue;
            const std::int64_t term = fold == Fold::count ? 1 : exponent_of(A.value[p]) + offset;
            std::int64_t& to = folded[A.column[p]];
            if (!alone)
                fold_one(fold, to, term);
            else
                to = fold != Fold::largest ? to + term : term > to ? term : to;
        }
        return {};
    }
    KRYLITH_PORTABLE void finish(Index, Nothing, Nothing&) const {}
};

struct AddToRange {
    const double* shift;
    KRYLITH_PORTABLE void operator()(Index j, ShiftRange& range) const {
        range.merge({{shift[j]}, {shift[j]}, {-shift[j]}});
    }
};

}  // namespace

RowShapes weigh_rows(const Device& device, CsrView<double> A, std::span<const double> units,
                     std::span<const double> earlier, std::span<double> weight) {
    return sum_rows(device, A, WeighRow{or_null(units), or_null(earlier), weight.data()});
}

Array<Index> find_lone_entries(const Device& device, CsrView<double> A, std::span<const double> shift,
                               double lead) {
    Array<Index> lone(device, A.rows);
    sum_rows(device, A, FindLoneEntry{shift.data(), lead, lone.data()});
    return lone;
}

double row_exponents(const Device& device, CsrView<double> A, std::span<const Index> lone,
                     std::span<const double> shift, bool largest, std::span<double> exponent) {
    return sum_rows(device, A, RowExponent{or_null(lone), shift.data(), largest, exponent.data()}).value;
}

Array<std::int64_t> fold_columns(const Device& device, CsrView<double> A, std::span<const Index> lone,
                                 std::span<const double> row_exponent, Fold fold, Index columns) {
    Array<std::int64_t> folded = zeros<std::int64_t>(device, columns);
    sum_rows(device, A,
             FoldColumns{or_null(lone), row_exponent.data(), fold, folded.data(),
                         !device.is_gpu() && device.threads() == 1});
    return folded;
}

void fold_into(const Device& device, std::span<const Index> column, std::span<const std::int64_t> theirs,
               Fold fold, std::span<std::int64_t> folded) {
    const Index* j = column.data();
    const std::int64_t* term = theirs.data();
    std::int64_t* to = folded.data();
    for_each(device, static_cast<Index>(column.size()),
             [=] KRYLITH_PORTABLE(Index k) { fold_one(fold, to[j[k]], term[k]); });
}

void column_shifts(const Device& device, std::span<const std::int64_t> folded,
                   std::span<const std::int64_t> counts, std::span<double> shift) {
    const std::int64_t *from = folded.data(), *count = or_null(counts);
    double* to = shift.data();
    for_each(device, static_cast<Index>(shift.size()), [=] KRYLITH_PORTABLE(Index j) {
        const double terms = count ? static_cast<double>(count[j]) : 1;
        to[j] = from[j] == 0 ? 0 : bias - std::rint(static_cast<double>(from[j]) / terms);
    });
}

ShiftRange range_of_shifts(const Device& device, std::span<const double> shift) {
    return reduce<ShiftRange>(device, static_cast<Index>(shift.size()), AddToRange{shift.data()});
}

Array<double> powers_of_two(const Device& device, std::span<const double> shift, double top, double factor) {
    Array<double> powers(device, shift.size());
    const double* from = shift.data();
    double* to = powers.data();
    for_each(device, static_cast<Index>(shift.size()), [=] KRYLITH_PORTABLE(Index j) {
        to[j] =
            std::ldexp(1.0, static_cast<int>(factor * std::fmin(std::fmax(from[j] - top, -300.0), 300.0)));
    });
    return powers;
}

}  // namespace krylith
