#pragma once

#include "kernels/fronts/window_moves.hpp"

// A step in which one team holds a few whole columns, so that its pivots need no test afterwards.
namespace krylith::fronts {

// Shared memory for whole columns, within what every GPU since Ampere has.
template <class T>
inline constexpr Index searched_values = 12'000 / parts_of<T>;

template <class T>
KRYLITH_PORTABLE Index columns_to_search(Index rows, int sheets) {
    return std::min(searched_values<T> / std::max(sheets * rows, 1), +block_width);
}

template <class T>
struct SearchedColumns {
    std::array<T, searched_values<T>> values;
    std::array<InversePivot<T>, block_width> inverse;
    std::array<std::array<Index, block_width>, 2> order, old_order;
};

template <class T>
struct SearchColumns : team::Kernel<SearchedColumns<T>, 512, 2> {
    Front<T>* fronts;
    Window<T>* windows;
    PivotRule rule;

    KRYLITH_PORTABLE void operator()(team::Share share, SearchedColumns<T>& shared) const {
        const Front<T> F = fronts[share.item];
        Window<T>& window = windows[share.item];
        if (!window.searches) return;
        const Index open_end = set_failures_aside(F, window), first = F.pivots, rows = F.size - first;
        const Index width = std::min(open_end - first, columns_to_search<T>(rows, F.sheets()));
        const auto count = static_cast<Index>(packed(rows, width));
        const Panel<T> columns{shared.values.data(),
                               F.is_symmetric ? F.column(upper, first) : shared.values.data() + count,
                               shared.inverse.data(),
                               shared.order[lower].data(),
                               shared.order[F.sheets() - 1].data(),
                               rows,
                               width,
                               F.is_symmetric};
        for (int sheet = 0; sheet < F.sheets(); ++sheet) {
            const T* from = F.column(Sheet(sheet), first);
            team::stream<8>(
                team::rank(), count, team::size(), [&](Index k) { return from[k]; },
                [&](Index k, T value) { shared.values[sheet * count + k] = value; });
            for (Index k = team::rank(); k < width; k += team::size())
                shared.order[sheet][k] = k, shared.old_order[sheet][k] = F.order(Sheet(sheet))[first + k];
        }
        team::sync();
        ThresholdPivoting<T, 1> pivoting{columns, rule, true, 0, F.zeros, F.largest};
        pivoting.eliminate();

        for (int sheet = 0; sheet < F.sheets(); ++sheet) {
            const auto& order = shared.order[sheet];
            T* to = F.column(Sheet(sheet), first);
            for (Index k = team::rank(); k < count; k += team::size())
                to[k] = shared.values[sheet * count + k];
            for (Index k = team::rank(); k < width; k += team::size())
                F.order(Sheet(sheet))[first + k] = shared.old_order[sheet][order[k]];
            permute_earlier(F, Sheet(sheet), first, order.data(), width, team::warp(), team::warps());
        }
        for (Index k = team::rank(); k < pivoting.done; k += team::size())
            F.inverse[first + k] = shared.inverse[k];
        if (team::rank() != 0) return;
        Front<T>& stored = fronts[share.item];
        stored.pivots = first + pivoting.done, stored.zeros = pivoting.zeros,
        stored.largest = pivoting.largest;
        window.open_end = open_end, window.first = first, window.width = width, window.stale = first + width;
        window.found = pivoting.done, window.rejected = 0;
    }
};

}  // namespace krylith::fronts
