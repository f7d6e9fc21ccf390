#include "kernels/portable/coarsening.hpp"

#include <limits>

#include "kernels/portable/atomics.hpp"
#include "kernels/portable/by_rows.hpp"
#include "kernels/portable/hash.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/totals.hpp"

namespace krylith {

template <class T>
Strength<T> find_strength(const Device& device, CsrView<T> matrix, StrengthRule rule) {
    Strength<T> strength;
    strength.couplings.row_start = Array<Index>(device, matrix.rows + std::size_t{1});
    strength.diagonal = Array<T>(device, matrix.rows);
    Array<T> cutoffs(device, matrix.rows);
    Index* start = strength.couplings.row_start.data();
    T *cutoff = cutoffs.data(), *diagonal = strength.diagonal.data();
    const auto threshold = static_cast<T>(rule.threshold);
    const T rise = rule.rises ? 1.5 : 0, most_risen = 0.85;
    for_each_rows(device, matrix, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<T> A) {
        T own = 0, lowest = 0, highest = 0, others = 0, sum = 0;
        const Index begin = A.row_start[i], end = A.row_start[i + 1];
        for (Index p = begin; p < end; ++p) {
            const bool is_own = A.column[p] == i;
            const T a = is_own ? 0 : A.value[p];
            own = is_own ? A.value[p] : own;
            lowest = a < lowest ? a : lowest;
            highest = a > highest ? a : highest;
            others += std::abs(a);
            sum += a;
        }
        const T factor = own != 0 ? -1 / own : 0, strongest = factor * (own > 0 ? lowest : highest);
        const bool has_any = strongest > 0 && 10 * others > std::abs(own);
        const T agreeing = others + (own > 0 ? sum : -sum), opposing = 2 * others - agreeing;
        const T risen = threshold + rise * agreeing / opposing,
                share = risen < most_risen ? risen : most_risen;
        const T least = has_any ? (share > threshold && rise > 0 ? share : threshold) * strongest
                                : std::numeric_limits<T>::infinity();
        Index count = 0;
        for (Index p = begin; p < end; ++p) count += factor * A.value[p] >= least ? 1 : 0;
        start[i] = count;
        cutoff[i] = least;
        diagonal[i] = factor;
    });
    allocate_entries(device, strength.couplings);
    for_each_rows(device, matrix, 1, strength.couplings,
                  [=] KRYLITH_PORTABLE(Index i, CsrView<T> A, Index * column, T * value) {
                      const T factor = diagonal[i], least = cutoff[i];
                      T lumped = 0;
                      for (Index p = A.row_start[i], end = A.row_start[i + 1], q = start[i]; p < end; ++p) {
                          const T coupling = factor * A.value[p];
                          if (coupling >= least) {
                              column[q] = A.column[p];
                              value[q++] = coupling;
                          } else {
                              lumped -= coupling;
                          }
                      }
                      diagonal[i] = lumped;
                  });
    return strength;
}

template Strength<float> find_strength(const Device&, CsrView<float>, StrengthRule);
template Strength<double> find_strength(const Device&, CsrView<double>, StrengthRule);

void count_dependants(const Device& device, Pattern strong, std::span<Index> dependants) {
    for_each(device, value_at(device, strong.row_start + strong.rows),
             Tally{strong.column, dependants.data(), nullptr, !device.is_gpu() && device.threads() == 1});
}

void set_priorities(const Device& device, Pattern strong, GlobalIndex first_row, std::span<Index> states) {
    Index* state = states.data();
    for_each(device, strong.rows, [=] KRYLITH_PORTABLE(Index i) {
        const Index dependants = state[i] < 255 ? state[i] : 255;
        const auto lot = static_cast<Index>(scramble(first_row + i) >> 41);
        state[i] = strong.row_start[i] == strong.row_start[i + 1] ? isolated_point
                   : dependants == 0                              ? fine_point
                                                                  : dependants << 23 | lot;
    });
}

void mark_beaten(const Device& device, Pattern strong, std::span<const Index> states,
                 std::span<Index> beaten) {
    const Index* state = states.data();
    Index* mark = beaten.data();
    for_each(device, strong.rows, [=] KRYLITH_PORTABLE(Index i) {
        const Index mine = state[i];
        if (mine < 0) return;
        bool lost = false;
        for (Index p = strong.row_start[i], end = strong.row_start[i + 1]; p < end; ++p) {
            const Index j = strong.column[p], theirs = state[j];
            lost |= theirs > mine;
#ifdef __CUDA_ARCH__
            if (theirs >= 0 && theirs < mine) mark[j] = 1;
#else
            Index ignored;
            Index* const places[] = {&ignored, mark + j};  // a store that no branch decides
            *places[static_cast<unsigned>(theirs) < static_cast<unsigned>(mine)] = 1;
#endif
        }
        if (lost) mark[i] = 1;
    });
}

void make_unbeaten_coarse(const Device& device, Index rows, std::span<const Index> beaten,
                          std::span<Index> states) {
    const Index* mark = beaten.data();
    Index* state = states.data();
    for_each(device, rows, [=] KRYLITH_PORTABLE(Index i) {
        if (state[i] >= 0 && mark[i] == 0) state[i] = coarse_point;
    });
}

Index make_dependants_fine(const Device& device, Pattern strong, std::span<Index> states) {
    Index* state = states.data();
    const auto decide = [=] KRYLITH_PORTABLE(Index i, Sum<Index> & undecided) {
        if (state[i] < 0) return;
        bool served = false;
        for (Index p = strong.row_start[i], end = strong.row_start[i + 1]; p < end; ++p)
            served |= state[strong.column[p]] == coarse_point;
        if (served)
            state[i] = fine_point;
        else
            undecided.add(1);
    };
    return reduce<Sum<Index>>(device, strong.rows, decide).value;
}

Array<Index> count_coarse_points(const Device& device, Index rows, std::span<const Index> states) {
    Array<Index> counts(device, rows + std::size_t{1});
    Index* count = counts.data();
    const Index* state = states.data();
    for_each(device, rows, [=] KRYLITH_PORTABLE(Index i) { count[i] = state[i] == coarse_point ? 1 : 0; });
    counts_to_offsets(device, counts);
    return counts;
}

void add_at(const Device& device, std::span<const Index> position, std::span<const Index> terms,
            std::span<Index> values) {
    const Index *place = position.data(), *term = terms.data();
    Index* value = values.data();
    for_each(device, static_cast<Index>(position.size()),
             [=] KRYLITH_PORTABLE(Index k) { atomic_add(value[place[k]], term[k]); });
}

}  // namespace krylith
