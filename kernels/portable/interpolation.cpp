#include "kernels/portable/interpolation.hpp"

#include "kernels/portable/by_rows.hpp"
#include "kernels/portable/coarsening.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/search.hpp"
#include "kernels/portable/team.hpp"

namespace krylith {
namespace {

constexpr int most_candidates = 32;

template <class T>
struct alignas(2 * sizeof(T)) Weight {
    Index column;
    T value;
};

// Room for one row's weights, which lie `stride` apart.
template <class T, int stride>
struct WeightList {
    Weight<T>* first;

    // NOLINTNEXTLINE(bugprone-implicit-widening-of-multiplication-result): the lists are short
    KRYLITH_PORTABLE Weight<T>& operator[](int k) const { return first[k * stride]; }
};

// Past its room, further points count only in the total.
template <class T, int stride>
struct Candidates {
    WeightList<T, stride> at;  // for one more than the most
    int count = 0;
    T total = 0;

    // On the CPU, where a search would mispredict its end: each column's place, if it is here at all.
    std::uint8_t* place_of = nullptr;

    KRYLITH_PORTABLE void add(Index column, T value) {
        total += value;
        at[count] = {column, 0};
        int place = 0;
        if (place_of != nullptr) {
            const int guess = place_of[column] < count ? place_of[column] : count;
            place = place_of[column] = static_cast<std::uint8_t>(at[guess].column == column ? guess : count);
        } else {
            while (at[place].column != column) ++place;
        }
        at[place].value += value;
        count += (place == count) & (count < most_candidates);
    }

    // The weights are positive.
    KRYLITH_PORTABLE void keep_largest(int most, T least_share) {
        T largest = 0;
        for (int k = 0; k < count; ++k) largest = at[k].value > largest ? at[k].value : largest;
        int kept = 0;
        for (; kept < count && kept < most; ++kept) {
            int best = kept;
            T most_value = at[kept].value;
            for (int k = kept + 1; k < count; ++k) {
                best = at[k].value > most_value ? k : best;
                most_value = at[k].value > most_value ? at[k].value : most_value;
            }
            const Weight<T> chosen = at[best];
            if (!(chosen.value > least_share * largest)) break;
            at[best] = at[kept];
            int place = kept;
            for (; place > 0 && at[place - 1].column > chosen.column; --place) at[place] = at[place - 1];
            at[place] = chosen;
        }
        count = kept;
    }
};

template <class T>
struct InterpolateRow : InterpolationInput<T> {
    Index* length;
    Weight<T>* weights;  // weight k of row i is at k * rows + i

    KRYLITH_PORTABLE T coupling_back(Index k, Index i) const {
        const CsrView<T>& S = this->neighbours;
        const Index wanted = i + this->own_offset, end = S.row_start[k + 1];
        const Index p = first_not_below(S.column, S.row_start[k], end, wanted);
        return p < end && S.column[p] == wanted ? S.value[p] : 0;
    }

    template <int stride>
    KRYLITH_PORTABLE void operator()(Index i, WeightList<T, stride> room, std::uint8_t* place_of) const {
        const CsrView<T>&S = this->strong, &Q = this->direct;
        if (this->states[i] == coarse_point) {
            length[i] = 1;
            weights[i] = {Q.column[Q.row_start[i]], 1};
            return;
        }
        Candidates<T, stride> candidates{.at = room, .place_of = place_of};
        T own = this->diagonal[i];
        for (Index p = S.row_start[i], last = S.row_start[i + 1]; p < last; ++p) {
            const Index k = S.column[p], state = this->states[k], begin = Q.row_start[k],
                        end = Q.row_start[k + 1];
            if (state == isolated_point) continue;  // its error is zero, as on a Dirichlet boundary
            T share = S.value[p];
            if (state == fine_point) {
                const T back = begin == end ? 1 : coupling_back(k, i);
                T all = back;
                for (Index q = begin; q < end; ++q) all += Q.value[q];
                share /= all;
                own -= share * back;
            }
            for (Index q = begin; q < end; ++q) candidates.add(Q.column[q], share * Q.value[q]);
        }
        candidates.keep_largest(this->most_weights, this->least_share);
        T kept = 0;
        for (int k = 0; k < candidates.count; ++k) kept += candidates.at[k].value;
        // A sum a little over 1 is real where a neighbour's unknown runs smaller, as a scarcer species does.
        // Far over 1, it comes of a lumped diagonal that has all but cancelled.
        constexpr T most_row_sum = 1.25;
        const T row_sum = most_row_sum * own > candidates.total ? candidates.total / own : most_row_sum;
        length[i] = candidates.count;
        for (int k = 0; k < candidates.count; ++k)
            weights[std::size_t(k) * S.rows + i] = {candidates.at[k].column,
                                                    candidates.at[k].value / kept * row_sum};
    }
};

// A thread's own arrays would send each write to the GPU's second cache, so the lists are in shared memory.
template <class T, int threads = 512 / sizeof(Weight<T>)>
struct InterpolateRows
    : team::Kernel<std::array<Weight<T>, std::size_t{most_candidates + 1} * threads>, threads, 12> {
    InterpolateRow<T> interpolate_row;

    template <class Room>
    KRYLITH_PORTABLE void operator()(team::Share share, Room& room) const {
        if (const Index i = share.item * threads + team::rank(); i < interpolate_row.strong.rows)
            interpolate_row(i, WeightList<T, threads>{room.data() + team::rank()}, nullptr);
    }
};

}  // namespace

template <class T>
Csr<T, GlobalIndex> direct_couplings(const Device& device, CsrView<T> strong, std::span<const Index> states,
                                     CoarseNumbers numbers) {
    Csr<T, GlobalIndex> direct{Array<Index>(device, strong.rows + std::size_t{1})};
    Index* start = direct.row_start.data();
    const Index* state = states.data();
    for_each_rows(device, strong, 1, [=] KRYLITH_PORTABLE(Index i, CsrView<T> S) {
        Index count = state[i] == coarse_point ? 1 : 0;
        for (Index p = S.row_start[i], end = count == 1 ? p : S.row_start[i + 1]; p < end; ++p)
            count += state[S.column[p]] == coarse_point ? 1 : 0;
        start[i] = count;
    });
    allocate_entries(device, direct);
    for_each_rows(device, strong, 1, direct,
                  [=] KRYLITH_PORTABLE(Index i, CsrView<T> S, GlobalIndex * column, T * value) {
                      Index q = start[i];
                      if (state[i] == coarse_point) {
                          column[q] = numbers[i];
                          value[q++] = 1;
                      }
                      for (Index p = S.row_start[i], end = start[i + 1]; q < end; ++p) {
                          if (state[S.column[p]] != coarse_point) continue;
                          column[q] = numbers[S.column[p]];
                          value[q++] = S.value[p];
                      }
                  });
    return direct;
}

template <class T>
Csr<T> interpolate(const Device& device, const InterpolationInput<T>& input) {
    const Index rows = input.strong.rows;
    Csr<T> P{Array<Index>(device, rows + std::size_t{1})};
    Index* start = P.row_start.data();
    Array<Weight<T>> all_weights(device, std::size_t(input.most_weights) * rows);
    Weight<T>* weights = all_weights.data();
    const InterpolateRow<T> interpolate_row{input, start, weights};
    if (device.is_gpu()) {
        constexpr int threads = InterpolateRows<T>::most_threads;
        team::run(device, {divide_up(rows, threads), 1, threads}, InterpolateRows<T>{{}, interpolate_row});
    } else {
        Array<std::uint8_t> places =
            zeros<std::uint8_t>(device, std::size_t(input.columns) * cpu::parts_for(device, rows));
        cpu::in_parts(device, rows, [&](int part, Index begin, Index end) {
            std::array<Weight<T>, most_candidates + 1> room{};
            for (Index i = begin; i < end; ++i)
                interpolate_row(i, WeightList<T, 1>{room.data()},
                                places.data() + std::size_t(input.columns) * part);
        });
    }
    allocate_entries(device, P);
    Index* column = P.column.data();
    T* value = P.value.data();
    for_each(device, rows, [=] KRYLITH_PORTABLE(Index i) {
        for (Index p = start[i], end = start[i + 1], k = 0; p < end; ++p, ++k) {
            const Weight<T> weight = weights[std::size_t(k) * rows + i];
            column[p] = weight.column;
            value[p] = weight.value;
        }
    });
    return P;
}

template Csr<float, GlobalIndex> direct_couplings(const Device&, CsrView<float>, std::span<const Index>,
                                                  CoarseNumbers);
template Csr<double, GlobalIndex> direct_couplings(const Device&, CsrView<double>, std::span<const Index>,
                                                   CoarseNumbers);
template Csr<float> interpolate(const Device&, const InterpolationInput<float>&);
template Csr<double> interpolate(const Device&, const InterpolationInput<double>&);

}  // namespace krylith
