#pragma once

#include "kernels/fronts/window_moves.hpp"
#include "kernels/portable/atomics.hpp"

// A large front is shared by many teams, so none can search a whole column for each pivot. Instead a block is
// factorised on its own, and its pivots are then held to the threshold by the rows below (Duff, Hogg and
// Lopez, SIAM J. Sci. Comput. 42, 2020). Those before the first failure are kept.
namespace krylith::fronts {

template <class T>
struct BlockAndOriginal {
    PivotBlock<T> block;
    std::array<std::array<T, block_width + 1>, block_width> original;
    std::array<std::array<Index, block_width>, 2> order;
};

// Leaves the block permuted in the front, but its factors in the window until they have passed.
template <class T>
struct FactoriseBlock : team::Kernel<BlockAndOriginal<T>, 512, 2> {
    Front<T>* fronts;
    Window<T>* windows;
    PivotRule rule;

    KRYLITH_PORTABLE void operator()(team::Share share, BlockAndOriginal<T>& shared) const {
        const Front<T> F = fronts[share.item];
        Window<T>& window = windows[share.item];
        if (window.searches) return;
        const Index open_end = set_failures_aside(F, window), first = F.pivots;
        const Index width = std::min(open_end - first, +block_width);
        const Panel<T> block = shared.block.panel(width, F.is_symmetric);
        team::stream<4>(
            team::rank(), width * block_width, team::size(),
            [&](Index k) {
                return k % block_width < width ? F(first + k % block_width, first + k / block_width) : 0;
            },
            [&](Index k, T value) {
                const Index i = k % block_width, j = k / block_width;
                shared.original[j][i] = value;
                if (i < width && (i >= j || !F.is_symmetric)) block(i, j) = value;
                if (i == j) block.column(upper, j)[0] = 0;
            });
        for (Index k = team::rank(); k < width; k += team::size()) {
            block.rows[k] = block.columns[k] = k;
            shared.order[lower][k] = F.rows[first + k], shared.order[upper][k] = F.columns[first + k];
        }
        team::sync();
        // A pivot that barely passes in its block would fail below it.
        ThresholdPivoting<T, 1> pivoting{block, {std::max(rule.threshold, 0.1), rule.least_pivot}, false, 0};
        pivoting.eliminate();

        int moved = 0;
        for (Index k = team::lane(); k < width; k += team::lanes)
            moved |= block.rows[k] != k || block.columns[k] != k;
        const bool is_permuted = team::max_in_warp(moved) != 0;
        for (Index j = team::warp(); j < width && is_permuted; j += team::warps())
            for (Index i = (F.is_symmetric ? j : 0) + team::lane(); i < width; i += team::lanes)
                F(first + i, first + j) = shared.original[block.columns[j]][block.rows[i]];
        const Panel<T> kept = window.block.panel(width, F.is_symmetric);
        for (Index k = team::rank(); k < width; k += team::size()) {
            F.rows[first + k] = shared.order[lower][kept.rows[k] = block.rows[k]];
            F.columns[first + k] = shared.order[upper][kept.columns[k] = block.columns[k]];
            kept.inverse[k] = k < pivoting.done ? block.inverse[k] : InversePivot<T>{};
        }
        for (Index k = team::rank(); k < packed(width, pivoting.done); k += team::size())
            kept.lower_values[k] = block.lower_values[k], kept.upper_values[k] = block.upper_values[k];
        if (team::rank() != 0) return;
        window.open_end = open_end, window.first = first, window.width = width;
        window.found = pivoting.done, window.rejected = 0;
        window.is_permuted = is_permuted;
        if (pivoting.largest >= infinite) fronts[share.item].largest = infinite;
    }
};

// No 2 by 2 pivot is split.
template <class T>
KRYLITH_PORTABLE Index accepted_in(const Window<T>& window) {
    Index stable = 0;
    while (stable < window.found && (window.rejected >> stable & 1) == 0) ++stable;
    return stable - (stable > 0 && window.block.inverse[stable - 1].below != 0 ? 1 : 0);
}

// The block's factors, as a thread needs them to eliminate the first `pivots` from a row of a sheet.
template <class T>
struct BlockSolver {
    using Row = std::array<T, block_width>;

    std::array<Row, block_width> factor;
    std::array<InversePivot<T>, block_width> inverse;
    std::array<Index, block_width> order;

    KRYLITH_PORTABLE void load(const Panel<T>& block, Sheet sheet, Index pivots) {
        const Sheet across = block.mirror_of(sheet);
        team::stream<8>(
            team::rank(), pivots * block_width, team::size(),
            [&](Index k) {
                const Index p = k / block_width, c = k % block_width;
                if (c <= p || c >= pivots) return T{};
                return block.column(across, p)[c - p] * (across == upper ? block.inverse[p].diagonal : 1);
            },
            [&](Index k, T value) { factor[k / block_width][k % block_width] = value; });
        for (Index p = team::rank(); p < block_width; p += team::size()) {
            inverse[p] = p < pivots ? block.inverse[p] : InversePivot<T>{};
            order[p] = p < block.size ? block.order(other_than(sheet))[p] : p;
        }
        team::sync();
    }
    // The row's pivots come out as L D or D U; the others are only permuted.
    template <class Takes>
    KRYLITH_PORTABLE Row solve(const Panel<T>& F, Sheet sheet, Index i, Index first, Index width,
                               Index pivots, const Takes& takes) const {
        Row x;
        KRYLITH_UNROLLED
        for (Index p = 0; p < block_width; ++p)
            x[p] = p < width ? F.column(sheet, first + order[p])[i - first - order[p]] : 0;
        KRYLITH_UNROLLED
        for (Index p = 0; p < block_width; ++p) {
            if (p >= pivots) break;
            const T known = takes(x, p) ? x[p] : 0;
            KRYLITH_UNROLLED
            for (Index c = p + 1; c < block_width; ++c) x[c] -= known * factor[p][c];
        }
        return x;
    }
    KRYLITH_PORTABLE T multiplier(const Row& x, Index p) const {
        T sum = inverse[p].diagonal * x[p];
        if (p > 0) sum += inverse[p - 1].below * x[p - 1];
        if (p + 1 < block_width) sum += inverse[p].below * x[p + 1];
        return sum;
    }
};

inline constexpr int rows_in_team = 128;

template <class T>
struct TestBlock : team::Kernel<BlockSolver<T>, rows_in_team, 4 / parts_of<T>> {
    const Front<T>* fronts;
    Window<T>* windows;
    double threshold;

    KRYLITH_PORTABLE void operator()(team::Share share, BlockSolver<T>& solver) const {
        const Front<T> F = fronts[share.item];
        Window<T>& window = windows[share.item];
        const Index first = window.first, width = window.width, found = window.found;
        if (window.searches || found == 0 || first + width + share.part * team::size() >= F.size) return;
        solver.load(window.block.panel(width, F.is_symmetric), lower, found);
        std::uint32_t rejected = 0;
        // A pivot that fails is left out of the row, or it would take the later ones with it.
        for (Index i = first + width + share.thread(); i < F.size; i += share.threads())
            solver.solve(F, lower, i, first, width, found, [&](const auto& x, Index p) {
                const bool passes = threshold * size_of(solver.multiplier(x, p)) <= 1;
                rejected |= passes ? 0 : 1U << p;
                return passes;
            });
        if (rejected != 0) atomic_or(window.rejected, rejected);
    }
};

// Solving each row again is cheaper than keeping it from the test.
template <class T>
struct AcceptBlock : team::Kernel<BlockSolver<T>, rows_in_team, 4 / parts_of<T>> {
    Front<T>* fronts;
    Window<T>* windows;

    KRYLITH_PORTABLE void operator()(team::Share both, BlockSolver<T>& solver) const {
        Front<T>& stored = fronts[both.item];
        const Panel<T> F = stored;
        const auto sheet = Sheet(both.part % F.sheets());
        const team::Share share{both.item, both.part / F.sheets(), both.parts / F.sheets()};
        Window<T>& window = windows[share.item];
        const Index first = window.first, width = window.width, pivots = accepted_in(window);
        if (window.searches || width == 0) return;
        if (window.is_permuted)
            permute_earlier(F, sheet, first, window.block.panel(width, F.is_symmetric).order(sheet), width,
                            share.warp(), share.warps());
        if (both.part > 0 && first + width + share.part * team::size() >= F.size) return;
        const Panel<T> block = window.block.panel(width, F.is_symmetric);
        solver.load(block, sheet, pivots);

        Magnitude largest = 0;
        for (Index i = first + width + share.thread(); i < F.size; i += share.threads()) {
            const auto x =
                solver.solve(F, sheet, i, first, width, pivots, [](const auto&, Index) { return true; });
            KRYLITH_UNROLLED
            for (Index p = 0; p < block_width; ++p) {
                if (p >= width) break;
                const bool is_multiplier = sheet == lower && p < pivots;
                F.column(sheet, first + p)[i - first - p] = is_multiplier ? solver.multiplier(x, p) : x[p];
                if (is_multiplier && F.is_symmetric) F.column(upper, first + p)[i - first - p] = x[p];
                if (is_multiplier) largest = std::max(largest, magnitude(x[p]));
            }
        }
        if (both.part == 0) largest = std::max(largest, copy_block(block, pivots, F, first));
        largest = team::max_in_warp(largest);
        if (team::lane() == 0) atomic_max(stored.largest, largest);
        if (both.part == 0 && team::rank() == 0) stored.pivots = window.stale = first + pivots;
    }

    KRYLITH_PORTABLE static Magnitude copy_block(const Panel<T>& block, Index pivots, const Panel<T>& F,
                                                 Index first) {
        const auto is_in_sheet = [&](Index p, Index i) { return i > p && i < block.size; };
        team::stream<8>(
            team::rank(), pivots * block_width, team::size(),
            [&](Index k) {
                const Index p = k / block_width, i = k % block_width;
                return is_in_sheet(p, i)
                           ? std::array{block.column(lower, p)[i - p], block.column(upper, p)[i - p]}
                           : std::array<T, 2>{};
            },
            [&](Index k, std::array<T, 2> values) {
                const Index p = k / block_width, i = k % block_width;
                if (!is_in_sheet(p, i)) return;
                F.column(lower, first + p)[i - p] = values[lower];
                F.column(upper, first + p)[i - p] = values[upper];
            });
        Magnitude largest = 0;
        for (Index p = team::rank(); p < pivots; p += team::size()) {
            F.inverse[first + p] = block.inverse[p];
            largest = std::max(largest, magnitude(block(p, p)));
        }
        return largest;
    }
};

}  // namespace krylith::fronts
