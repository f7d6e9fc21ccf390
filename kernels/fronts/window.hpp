#pragma once

#include <array>

#include "kernels/device.hpp"
#include "kernels/fronts/front.hpp"

// How far the elimination of a large front has come. It takes a block of pivots at a step, and updates only a
// window of candidates with them; the others are updated once for the window, and the border once for all.
namespace krylith::fronts {

inline constexpr Index block_width = 32, window_width = 256;

// The factors of the candidates at the head of the window, as if the front had no other rows.
template <class T>
struct PivotBlock {
    std::array<T, packed(block_width, block_width)> lower_values, upper_values;
    std::array<InversePivot<T>, block_width> inverse;
    std::array<Index, block_width> rows, columns;

    KRYLITH_PORTABLE Panel<T> panel(Index width, bool is_symmetric) {
        return {lower_values.data(),
                upper_values.data(),
                inverse.data(),
                rows.data(),
                is_symmetric ? rows.data() : columns.data(),
                width,
                width,
                is_symmetric};
    }
};

// The candidates lie in this order: pivots, the window's open ones, those that failed in it, those still to
// be tried, and those that failed before.
template <class T>
struct Window {
    Index first_pivot;  // since it was opened
    Index open_end, end, untried_end;
    Index passes, pivots_before_pass;
    bool searches;  // whole columns for each pivot, since a block has failed

    // Of the step in hand.
    Index first, width;
    Index stale;             // the first column that lacks its pivots' update
    Index found;             // pivots in the block
    std::uint32_t rejected;  // a bit for each of those that proved too small for a row below
    bool is_permuted;
    PivotBlock<T> block;
};

enum class UpdateOf { window, other_candidates, border };

// Subtracts L D U from those columns of each front, for the pivots that they lack.
template <class T>
void update(const Device& device, const Forest<T>& forest, Batch batch, const Window<T>* windows,
            UpdateOf what);

}  // namespace krylith::fronts
