#pragma once

#include "kernels/fronts/pivoting.hpp"
#include "kernels/fronts/window.hpp"

// The reordering that both kinds of step need.
namespace krylith::fronts {

// Moves what the last step failed on behind the window's open candidates, and returns where those now end.
// Columns that only lacked a pivot in their block get another try, unless they crowd it.
template <class T>
KRYLITH_PORTABLE Index set_failures_aside(const Front<T>& F, const Window<T>& window) {
    const bool is_crowded = window.width > 2 * window.found;
    Index open_end = window.open_end;
    if (window.rejected == 0 && !is_crowded) return open_end;
    for (Index p = window.width - 1; p >= 0; --p)
        if (p < window.found ? (window.rejected >> p & 1) != 0 : is_crowded)
            swap_candidates(F, window.first + p, --open_end);
    return open_end;
}

// Gives the earlier pivots' columns the order of rows that a step chose, a warp for each column.
template <class T>
KRYLITH_PORTABLE void permute_earlier(const Panel<T>& F, Sheet sheet, Index first, const Index* order,
                                      Index width, Index warp, Index warps) {
    constexpr Index each = block_width / team::lanes, at_once = 8, held = at_once * each;
    for (Index start = warp * at_once; start < first; start += warps * at_once) {
        std::array<T, held> moved{};
        const auto for_own_values = [&](const auto& visit) {
            KRYLITH_UNROLLED
            for (Index k = 0; k < held; ++k)
                if (const Index j = start + k / each, i = k % each * team::lanes + team::lane();
                    j < first && i < width)
                    visit(F.column(sheet, j) + (first - j), i, moved[k]);
        };
        for_own_values([&](const T* values, Index i, T& own) { own = values[order[i]]; });
        team::sync_warp();
        for_own_values([](T* values, Index i, T own) { values[i] = own; });
    }
}

}  // namespace krylith::fronts
