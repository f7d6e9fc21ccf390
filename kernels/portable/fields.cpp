#include "kernels/portable/fields.hpp"

#include <cmath>

#include "kernels/portable/by_rows.hpp"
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

TwinRanks rank_twins(const Device& device, CsrView<double> A, SplitNumbers columns,
                     std::span<const double> hashes, std::span<const double> keys, int count) {
    TwinRanks ranks{Array<double>(device, A.rows), Array<Index>(device, A.rows)};
    double* rank = ranks.rank.data();
    Index* first = ranks.first.data();
    const double *hash = hashes.data(), *key = keys.data();
    const auto rank_row = [=] KRYLITH_PORTABLE(Index i, Sum<Index> & misfits) {
        Index twins = 0, before = 0, best = -1;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const Index j = A.column[p];
            if (hash[j] != hash[i]) continue;
            ++twins;
            before += key[j] > key[i] || (key[j] == key[i] && columns[j] < columns[i]) ? 1 : 0;
            if (best < 0 || key[j] > key[best]) best = j;
        }
        rank[i] = before;
        first[i] = best < 0 ? i : best;
        misfits.add(twins != count ? 1 : 0);
    };
    ranks.misfits = reduce<Sum<Index>>(device, A.rows, rank_row).value;
    return ranks;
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

Array<double> squares_of_sign(const Device& device, CsrView<double> affinity, int sign) {
    Array<double> sums(device, affinity.rows);
    double* squares = sums.data();
    for_each_rows(device, affinity, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<double> A) {
        double sum = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            if (sign * A.value[p] > 0) sum += A.value[p] * A.value[p];
        squares[i] = sum;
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
            const double value = affinity.value[p], theirs = met[affinity.column[p]];
            if (value < 0 && met[i] > 0) lead += value * value * (met[i] - theirs) / (met[i] + theirs);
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

Index spread_sides(const Device& device, CsrView<double> affinity, std::span<const double> before,
                   double share, std::span<double> after) {
    const double* side = before.data();
    double* chosen = after.data();
    const auto spread = [=] KRYLITH_PORTABLE(Index i, Sum<Index> & left) {
        chosen[i] = side[i];
        if (side[i] != 0.5) return;
        double pull = 0, all = 0;
        for (Index p = affinity.row_start[i]; p < affinity.row_start[i + 1]; ++p) {
            pull += affinity.value[p] * (2 * side[affinity.column[p]] - 1);
            all += std::abs(affinity.value[p]);
        }
        if (std::abs(pull) > share * all)
            chosen[i] = pull > 0 ? 1 : 0;
        else
            left.add(1);
    };
    return reduce<Sum<Index>>(device, affinity.rows, spread).value;
}

}  // namespace krylith
