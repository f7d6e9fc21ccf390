// A large front takes its pivots in steps, window by window. What is left at the end, and all of a small
// front, goes to one team.
#include "kernels/fronts/block_step.hpp"
#include "kernels/fronts/fronts.hpp"
#include "kernels/fronts/search_step.hpp"

namespace krylith::fronts {
namespace {

KRYLITH_PORTABLE bool suits_one_team(Index size, Index candidates) {
    return 1.0 * size * candidates * candidates <= 30'000;
}

// The most steps that a front needs for its window, by blocks and by searching.
struct StepsWanted {
    Index by_blocks, by_search;
};

// Where one block has failed, more will, and each failure wastes a step. So from then on a front searches
// whole columns, if a few of them fit one team's memory.
template <class T>
struct OpenWindow : team::Kernel<> {
    Front<T>* fronts;
    Window<T>* windows;
    StepsWanted* steps;
    bool is_first;

    KRYLITH_PORTABLE void operator()(team::Share share, Shared&) const {
        const Front<T> F = fronts[share.item];
        Window<T>& window = windows[share.item];
        Index untried_end = F.candidates;
        if (!is_first) {
            const Index open_end = set_failures_aside(F, window), failed = window.end - open_end;
            for (Index k = 0; k < std::min(failed, window.untried_end - window.end); ++k)
                swap_candidates(F, open_end + k, window.untried_end - 1 - k);
            untried_end = window.untried_end - failed;
        }
        team::sync();
        if (team::rank() != 0) return;
        const Index searched = columns_to_search<T>(F.size - F.pivots, F.sheets());
        if (is_first) window.passes = 1, window.pivots_before_pass = 0, window.searches = false;
        window.searches = window.searches || (untried_end < F.candidates && searched >= 8);
        if (untried_end == F.pivots && F.pivots > window.pivots_before_pass && window.passes < 4 &&
            F.delayed() > block_width / 2) {
            untried_end = F.candidates;
            ++window.passes, window.pivots_before_pass = F.pivots;
        }
        if (F.largest >= infinite || (!is_first && suits_one_team(F.size, F.delayed())))
            untried_end = F.pivots;
        window.first_pivot = window.first = F.pivots;
        window.open_end = window.end = std::min(untried_end, F.pivots + window_width);
        window.untried_end = untried_end;
        window.width = window.found = 0, window.rejected = 0;
        if (window.end == F.pivots) return;
        atomic_max(window.searches ? steps->by_search : steps->by_blocks,
                   divide_up(window.end - F.pivots, window.searches ? searched : +block_width));
    }
};

template <class T>
struct FinishFront : team::Kernel<char, 512, 2> {
    Front<T>* fronts;
    PivotRule rule;

    KRYLITH_PORTABLE void operator()(team::Share share, Shared&) const {
        Front<T>& F = fronts[share.item];
        ThresholdPivoting<T> pivoting{F, rule, true, F.pivots, F.zeros, F.largest};
        // That would keep one team for seconds, and the host can pivot among all rows in blocks.
        if (1.0 * F.size * F.delayed() * F.delayed() > 4e9) pivoting.largest = infinite;
        pivoting.eliminate();
        if (team::rank() == 0)
            F.pivots = pivoting.done, F.zeros = pivoting.zeros, F.largest = pivoting.largest;
        if constexpr (parts_of<T> == 1) count_negatives(F, pivoting.done);
    }

    // A pair's eigenvalues have the signs of its first entry, and of that times its determinant.
    KRYLITH_PORTABLE static void count_negatives(Front<T>& F, Index pivots) {
        Index negatives = 0;
        for (Index k = team::rank(); k < pivots && F.is_symmetric; k += team::size()) {
            const InversePivot<T> before = k > 0 ? F.inverse[k - 1] : InversePivot<T>{};
            const bool is_mixed =
                before.below != 0 && before.diagonal * F.inverse[k].diagonal < before.below * before.below;
            negatives += (is_mixed ? !(before.diagonal < 0) : F.inverse[k].diagonal < 0) ? 1 : 0;
        }
        if (negatives > 0) atomic_add(F.negatives, negatives);
    }
};

team::Launch team_for_each_front(Batch batch) { return {batch.count, 1, batch.count > 1000 ? 128 : 512}; }

template <class T>
void eliminate_by_blocks(const Device& device, const Forest<T>& forest, Batch batch, PivotRule rule) {
    Front<T>* fronts = forest.front + batch.first;
    Array<Window<T>> memory(device, batch.count);
    Window<T>* windows = memory.data();
    Array<StepsWanted> wanted = zeros<StepsWanted>(device, 1);
    const int parts = divide_up(batch.most_size, rows_in_team), sheets = forest.is_symmetric ? 1 : 2;

    team::run(device, {batch.count, 1, 32}, OpenWindow<T>{{}, fronts, windows, wanted.data(), true});
    StepsWanted steps{divide_up(std::min(batch.most_candidates, window_width), block_width), 0};
    for (; steps.by_blocks + steps.by_search > 0; steps = value_at(device, wanted.data())) {
        for (Index step = 0; step < std::max(steps.by_blocks, steps.by_search); ++step) {
            if (steps.by_search > 0)
                team::run(device, {batch.count, 1, 512}, SearchColumns<T>{{}, fronts, windows, rule});
            if (steps.by_blocks > 0) {
                team::run(device, team_for_each_front(batch), FactoriseBlock<T>{{}, fronts, windows, rule});
                team::run(device, {batch.count, parts, rows_in_team},
                          TestBlock<T>{{}, fronts, windows, rule.threshold});
                team::run(device, {batch.count, sheets * parts, rows_in_team},
                          AcceptBlock<T>{{}, fronts, windows});
            }
            update(device, forest, batch, windows, UpdateOf::window);
        }
        update(device, forest, batch, windows, UpdateOf::other_candidates);
        set_zero(device, wanted);
        team::run(device, {batch.count}, OpenWindow<T>{{}, fronts, windows, wanted.data(), false});
    }
}

}  // namespace

template <class T>
void eliminate(const Device& device, const Forest<T>& forest, Batch batch, PivotRule rule) {
    if (!suits_one_team(batch.most_size, batch.most_candidates))
        eliminate_by_blocks(device, forest, batch, rule);
    team::run(device, team_for_each_front(batch), FinishFront<T>{{}, forest.front + batch.first, rule});
    update<T>(device, forest, batch, nullptr, UpdateOf::border);
}

template <class T>
std::size_t bytes_to_eliminate(Batch batch) {
    return suits_one_team(batch.most_size, batch.most_candidates) ? 0 : batch.count * sizeof(Window<T>);
}

template void eliminate(const Device&, const Forest<double>&, Batch, PivotRule);
template void eliminate(const Device&, const Forest<float>&, Batch, PivotRule);
template void eliminate(const Device&, const Forest<Complex>&, Batch, PivotRule);
template std::size_t bytes_to_eliminate<double>(Batch);
template std::size_t bytes_to_eliminate<float>(Batch);
template std::size_t bytes_to_eliminate<Complex>(Batch);

}  // namespace krylith::fronts
