// A large front is shared by many teams, so none can search a whole column for each pivot. Instead a block is
// factorised on its own, and its pivots are then held to the threshold by the rows below (Duff, Hogg and
// Lopez, SIAM J. Sci. Comput. 42, 2020). Those before the first failure are kept, and the failures are set
// aside. What is left at the end, and all of a small front, goes to one team that does search.
#include "kernels/fronts/fronts.hpp"
#include "kernels/fronts/pivoting.hpp"
#include "kernels/fronts/window.hpp"
#include "kernels/portable/atomics.hpp"
#include "kernels/totals.hpp"

namespace krylith::fronts {
namespace {

KRYLITH_PORTABLE bool suits_one_team(Index size, Index candidates) {
    return 1.0 * size * candidates * candidates <= 30'000;
}

// Shared memory for whole columns, within what every GPU since Ampere has.
constexpr Index searched_values = 12'000;

KRYLITH_PORTABLE Index columns_to_search(Index rows, int sheets) {
    return std::min(searched_values / std::max(sheets * rows, 1), +block_width);
}

// No 2 by 2 pivot is split.
template <class T>
KRYLITH_PORTABLE Index accepted_in(const Window<T>& window) {
    Index stable = 0;
    while (stable < window.found && (window.rejected >> stable & 1) == 0) ++stable;
    return stable - (stable > 0 && window.block.inverse[stable - 1].below != 0 ? 1 : 0);
}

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
    constexpr Index each = block_width / team::lanes, at_once = 8;
    for (Index start = warp * at_once; start < first; start += warps * at_once) {
        std::array<T, at_once * each> moved{};
        const auto for_own_values = [&](const auto& visit) {
            KRYLITH_UNROLLED
            for (Index k = 0; k < at_once * each; ++k)
                if (const Index j = start + k / each, i = k % each * team::lanes + team::lane();
                    j < first && i < width)
                    visit(F.column(sheet, j) + (first - j), i, moved[k]);
        };
        for_own_values([&](const T* values, Index i, T& own) { own = values[order[i]]; });
        team::sync_warp();
        for_own_values([](T* values, Index i, T own) { values[i] = own; });
    }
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
        const Index searched = columns_to_search(F.size - F.pivots, F.sheets());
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

template <class T>
struct SearchedColumns {
    std::array<T, searched_values> values;
    std::array<InversePivot<T>, block_width> inverse;
    std::array<std::array<Index, block_width>, 2> order, old_order;
};

// A step whose pivots need no test.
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
        const Index width = std::min(open_end - first, columns_to_search(rows, F.sheets()));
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

constexpr int rows_in_team = 128;

template <class T>
struct TestBlock : team::Kernel<BlockSolver<T>, rows_in_team, 4> {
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
                const bool passes = threshold * std::abs(solver.multiplier(x, p)) <= 1;
                rejected |= passes ? 0 : 1U << p;
                return passes;
            });
        if (rejected != 0) atomic_or(window.rejected, rejected);
    }
};

// Solving each row again is cheaper than keeping it from the test.
template <class T>
struct AcceptBlock : team::Kernel<BlockSolver<T>, rows_in_team, 4> {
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

        // A pair's eigenvalues have the signs of its first entry, and of that times its determinant.
        Index negatives = 0;
        for (Index k = team::rank(); k < pivoting.done && F.is_symmetric; k += team::size()) {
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

std::size_t bytes_to_eliminate(Batch batch) {
    return suits_one_team(batch.most_size, batch.most_candidates) ? 0 : batch.count * sizeof(Window<double>);
}

template void eliminate(const Device&, const Forest<double>&, Batch, PivotRule);
template void eliminate(const Device&, const Forest<float>&, Batch, PivotRule);

}  // namespace krylith::fronts
