#include "kernels/portable/fields.hpp"

#include <cmath>

#include "kernels/portable/parallel.hpp"
#include "kernels/portable/rows.hpp"

namespace krylith {

Array<Index> labelled(const Device& device, std::span<const double> labels, double label) {
    const double* of = labels.data();
    return select(device, static_cast<Index>(labels.size()),
                  [=] KRYLITH_PORTABLE(Index i) { return of[i] == label; });
}

Array<double> mark_zeros(const Device& device, std::span<const double> x) {
    Array<double> marks(device, x.size());
    double* mark = marks.data();
    const double* value = x.data();
    for_each(device, static_cast<Index>(x.size()),
             [=] KRYLITH_PORTABLE(Index i) { mark[i] = value[i] == 0 ? 1 : 0; });
    return marks;
}

Array<double> periodic_labels(const Device& device, Index count, GlobalIndex first, GlobalIndex run,
                              int period) {
    Array<double> labels(device, count);
    double* label = labels.data();
    for_each(device, count,
             [=] KRYLITH_PORTABLE(Index i) { label[i] = static_cast<double>((first + i) / run % period); });
    return labels;
}

Csr<double, GlobalIndex> within_fields(const Device& device, CsrView<double> A, SplitNumbers columns,
                                       std::span<const double> labels) {
    Csr<double, GlobalIndex> kept{Array<Index>(device, A.rows + std::size_t{1})};
    Index* start = kept.row_start.data();
    const double* label = labels.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index count = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            count += label[A.column[p]] == label[i] ? 1 : 0;
        start[i] = count;
    });
    allocate_entries(device, kept);
    GlobalIndex* column = kept.column.data();
    double* value = kept.value.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        for (Index p = A.row_start[i], q = start[i]; p < A.row_start[i + 1]; ++p) {
            if (label[A.column[p]] != label[i]) continue;
            column[q] = columns[A.column[p]];
            value[q++] = A.value[p];
        }
    });
    return kept;
}

Index count_row_sums(const Device& device, CsrView<double> A, double least, double most) {
    const auto count = [=] KRYLITH_PORTABLE(Index i, Sum<Index> & between) {
        double sum = 0, own = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            sum += A.value[p];
            if (A.column[p] == i) own = A.value[p];
        }
        between.add(own != 0 && sum / own > least && sum / own < most ? 1 : 0);
    };
    return reduce<Sum<Index>>(device, A.rows, count).value;
}

Array<double> affinities(const Device& device, CsrView<double> A, SplitNumbers columns,
                         CsrView<double> mirror, SplitNumbers mirror_columns,
                         std::span<const double> diagonal) {
    Array<double> values(device, A.entries);
    double* affinity = values.data();
    const double* own = diagonal.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        const Index end = mirror.row_start[i + 1];
        for (Index p = A.row_start[i], q = mirror.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const Index j = A.column[p];
            while (q < end && mirror_columns[mirror.column[q]] < columns[j]) ++q;
            const bool is_pair = q < end && mirror_columns[mirror.column[q]] == columns[j];
            const double ratio = is_pair && j != i && own[i] != 0 && own[j] != 0
                                     ? A.value[p] / own[i] * (mirror.value[q] / own[j])
                                     : 0;
            affinity[p] = ratio < 0 ? -std::sqrt(-ratio) : std::sqrt(ratio);
        }
    });
    return values;
}

Array<double> opposition(const Device& device, CsrView<double> affinity) {
    Array<double> sums(device, affinity.rows);
    double* opposed = sums.data();
    for_each(device, affinity.rows, [=] KRYLITH_PORTABLE(Index i) {
        double sum = 0;
        for (Index p = affinity.row_start[i]; p < affinity.row_start[i + 1]; ++p)
            if (affinity.value[p] < 0) sum -= affinity.value[p];
        opposed[i] = sum;
    });
    return sums;
}

Array<double> guess_sides(const Device& device, CsrView<double> affinity, std::span<const double> opposed,
                          std::span<const double> diagonal) {
    Array<double> sides(device, affinity.rows);
    double* side = sides.data();
    const double *met = opposed.data(), *own = diagonal.data();
    for_each(device, affinity.rows, [=] KRYLITH_PORTABLE(Index i) {
        double lead = 0;
        for (Index p = affinity.row_start[i]; p < affinity.row_start[i + 1]; ++p) {
            const double theirs = met[affinity.column[p]];
            if (affinity.value[p] < 0) lead -= affinity.value[p] * (met[i] - theirs) / (met[i] + theirs);
        }
        side[i] = own[i] == 0 || lead > 1e-3 * met[i] ? 1 : 0;
    });
    return sides;
}

Vote vote_on_sides(const Device& device, CsrView<double> affinity, std::span<const double> before,
                   std::span<const double> diagonal, std::span<double> after) {
    const double *side = before.data(), *own = diagonal.data();
    double* chosen = after.data();
    return reduce<Vote>(device, affinity.rows, [=] KRYLITH_PORTABLE(Index i, Vote & vote) {
        double pull = 0;
        for (Index p = affinity.row_start[i]; p < affinity.row_start[i + 1]; ++p) {
            const double value = affinity.value[p], theirs = side[affinity.column[p]];
            pull += value * (2 * theirs - 1);
            if (value < 0) vote.opposing.add(value * value);
            if (theirs != side[i])
                (value < 0 ? vote.opposing_across : vote.agreeing_across).add(value * value);
        }
        chosen[i] = own[i] == 0 || pull > 0 ? 1 : 0;
        vote.changed.add(chosen[i] != side[i] ? 1 : 0);
    });
}

}  // namespace krylith
