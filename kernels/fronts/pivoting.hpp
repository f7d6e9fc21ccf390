#pragma once

#include "kernels/fronts/front.hpp"
#include "kernels/fronts/pivot_rule.hpp"
#include "kernels/portable/team.hpp"

// One team's elimination in a panel, a pivot at a time. All its threads call each function together.
namespace krylith::fronts {

template <class T>
KRYLITH_PORTABLE void exchange(T& a, T& b) {
    const T old = a;
    a = b;
    b = old;
}

// Rows for the lower sheet, and columns for the upper one.
template <class T>
KRYLITH_PORTABLE void swap_lines(const Panel<T>& F, Sheet sheet, Index a, Index b) {
    if (a == b) return;
    team::sync();
    for (Index t = team::rank(); t < F.size; t += team::size()) {
        if (sheet == upper)
            exchange(F(t, a), F(t, b));
        else if (!F.is_symmetric || (t != a && t != b))
            exchange(F(a, t), F(b, t));
        else if (t == a)
            exchange(F(a, a), F(b, b));
    }
    if (team::rank() == 0) exchange(F.order(sheet)[a], F.order(sheet)[b]);
    team::sync();
}

// With its row, so that the diagonal stays the one that matching chose.
template <class T>
KRYLITH_PORTABLE void swap_candidates(const Panel<T>& F, Index a, Index b) {
    for (int sheet = 0; sheet < F.sheets(); ++sheet) swap_lines(F, Sheet(sheet), a, b);
}

// Every warp searches each column for itself and comes to the same choice, so that a pivot that needs no swap
// costs one barrier.
template <class T, int loads_at_once = 4>
struct ThresholdPivoting {
    Panel<T> F;
    PivotRule rule;
    bool sees_whole_columns;  // so that one with only noise in it makes the matrix singular
    Index done;               // pivots
    Index zeros = 0;
    Magnitude largest = 0;

    // A column that failed may pass once others have been eliminated.
    KRYLITH_PORTABLE void eliminate() {
        const Index first = done;
        for (Index before = -1; done > before;) {
            before = done;
            for (Index j = done; j < F.candidates && largest < infinite; j = std::max(j + 1, done)) {
                if (F.is_symmetric)
                    try_symmetric(j);
                else
                    try_column(j);
                team::sync();
            }
        }
        divide_by_pivots(first);
        team::sync();
    }

private:
    // Of column j in rows [done, end), apart from two of them.
    KRYLITH_PORTABLE Magnitude largest_in(Index j, Index end, Index left_out, Index and_out) const {
        Magnitude most = 0;
        const auto note = [&](Index i, T value) {
            most = std::max(most, i == left_out || i == and_out ? 0 : magnitude(value));
        };
        for (Index i = done + team::lane(); i < j; i += team::lanes) note(i, F(i, j));
        const T* column = F.column(lower, j);
        for (Index i = j + team::lane(); i < end; i += team::lanes) note(i, column[i - j]);
        return team::max_in_warp(most);
    }
    // Among the candidates; -1 if there is no other.
    KRYLITH_PORTABLE Index row_of_largest(Index j, Index left_out) const {
        const Magnitude most = largest_in(j, F.candidates, left_out, -1);
        Index nearest = -F.candidates;
        for (Index i = done + team::lane(); i < F.candidates; i += team::lanes)
            if (i != left_out && magnitude(F(i, j)) == most) nearest = std::max(nearest, -i);
        nearest = -team::max_in_warp(nearest);
        return nearest < F.candidates ? nearest : -1;
    }

    KRYLITH_PORTABLE void try_column(Index j) {
        const Magnitude most = largest_in(j, F.size, -1, -1);
        const bool is_noise = value_of(most) < rule.least_pivot;
        largest = std::max(largest, most);
        if (most >= infinite || (is_noise && !sees_whole_columns)) return;
        const Index row = rule.keeps_diagonal(F(j, j), value_of(most)) ? j : row_of_largest(j, -1);
        if (!is_noise && size_of(F(row, j)) < rule.threshold * value_of(most)) return;
        swap_lines(F, lower, row, j);
        swap_candidates(F, done, j);
        take_single(is_noise);
    }

    KRYLITH_PORTABLE void try_symmetric(Index j) {
        const Magnitude beside = largest_in(j, F.size, j, -1), most = std::max(beside, magnitude(F(j, j)));
        const bool is_noise = value_of(most) < rule.least_pivot;
        largest = std::max(largest, most);
        if (most >= infinite || (is_noise && !sees_whole_columns)) return;
        if (is_noise || size_of(F(j, j)) >= rule.threshold * value_of(beside)) {
            swap_candidates(F, done, j);
            return take_single(is_noise);
        }
        const Index t = row_of_largest(j, j);
        if (t < 0 || !rule.takes_pair(F(j, j), F(t, j), F(t, t), value_of(largest_in(j, F.size, j, t)),
                                      value_of(largest_in(t, F.size, j, t))))
            return;
        swap_candidates(F, done, std::min(j, t));
        swap_candidates(F, done + 1, std::max(j, t));
        take_pair();
    }

    template <class Term>
    KRYLITH_PORTABLE static void subtract(T* column, Index rows, const Term& term) {
        team::stream<loads_at_once>(
            team::lane(), rows, team::lanes, [&](Index i) { return column[i] - term(i); },
            [&](Index i, T value) { column[i] = value; });
    }

    // The pivots' own columns are left as they are for now, since other warps may still be searching them.
    KRYLITH_PORTABLE void take_single(bool is_noise) {
        const Index k = done++;
        const T inverse = 1 / (is_noise ? T(rule.least_pivot) : F(k, k));
        zeros += is_noise ? 1 : 0;
        if (team::rank() == 0) F.inverse[k] = {inverse, 0};
        for (int sheet = 0; sheet < F.sheets(); ++sheet) {
            const T *from = F.column(Sheet(sheet), k), *across = F.column(F.mirror_of(Sheet(sheet)), k);
            for (Index c = done + team::warp(); c < F.candidates; c += team::warps()) {
                const T factor = inverse * across[c - k];
                T* to = F.column(Sheet(sheet), c);
                subtract(to, F.size - c, [&](Index i) { return factor * from[c - k + i]; });
            }
        }
    }

    KRYLITH_PORTABLE void take_pair() {
        const Index k = done;
        done += 2;
        const T *first = F.column(lower, k) + 1, *second = F.column(lower, k + 1);  // from row k + 1
        const T a = F(k, k), b = first[0], c = second[0], determinant = a * c - b * b;
        const T of_first = c / determinant, of_both = -b / determinant, of_second = a / determinant;
        if (team::rank() == 0) F.inverse[k] = {of_first, of_both}, F.inverse[k + 1] = {of_second, 0};
        for (Index j = done + team::warp(); j < F.candidates; j += team::warps()) {
            const Index at = j - k - 1;
            const T x = of_first * first[at] + of_both * second[at],
                    y = of_both * first[at] + of_second * second[at];
            T* to = F.column(lower, j);
            subtract(to, F.size - j, [&](Index i) { return x * first[at + i] + y * second[at + i]; });
        }
    }

    KRYLITH_PORTABLE void divide_by_pivots(Index first) const {
        for (Index k = first + team::warp(); k < done; k += team::warps()) {
            if (k > first && F.inverse[k - 1].below != 0) continue;
            const InversePivot<T> inverse = F.inverse[k];
            T *L = F.column(lower, k), *LD = F.column(upper, k);
            if (inverse.below == 0) {
                for (Index i = 1 + team::lane(); i < F.size - k; i += team::lanes) {
                    if (F.is_symmetric) LD[i] = L[i];
                    L[i] *= inverse.diagonal;
                }
                continue;
            }
            const T of_second = F.inverse[k + 1].diagonal;
            T *next_L = F.column(lower, k + 1), *next_LD = F.column(upper, k + 1);
            if (team::lane() == 0) L[1] = LD[1] = 0;
            for (Index i = 2 + team::lane(); i < F.size - k; i += team::lanes) {
                const T x = LD[i] = L[i], y = next_LD[i - 1] = next_L[i - 1];
                L[i] = inverse.diagonal * x + inverse.below * y;
                next_L[i - 1] = inverse.below * x + of_second * y;
            }
        }
    }
};

}  // namespace krylith::fronts
