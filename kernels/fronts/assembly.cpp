// A front's size, its memory, and the sum of its parts.
#include "kernels/fronts/fronts.hpp"
#include "kernels/portable/atomics.hpp"
#include "kernels/portable/search.hpp"
#include "kernels/portable/team.hpp"

namespace krylith::fronts {
namespace {

template <class T>
struct SizeFront {
    Forest<T> forest;
    Index first;

    KRYLITH_PORTABLE void operator()(Index k, Demand& demand) const {
        const FrontShape shape = forest.shape[first + k];
        Index candidates = shape.own;
        Magnitude largest = 0;
        for (Index c = 0; c < shape.children; ++c) {
            Front<T>& child = forest.front[forest.children[shape.first_child + c]];
            child.delayed_to = candidates;
            candidates += child.delayed();
            largest = std::max(largest, child.largest);
        }
        Front<T> front{};
        front.own = shape.own, front.candidates = candidates, front.size = candidates + shape.border;
        front.is_symmetric = forest.is_symmetric;
        forest.front[first + k] = front;
        demand.merge({bytes_of_front<T>(candidates, shape.border, forest.is_symmetric),
                      elimination_flops(candidates, shape.border, forest.is_symmetric), front.size,
                      candidates, shape.border, largest});
    }
};

// First come, first served: no value depends on where a front lies.
template <class T>
struct GiveMemory {
    Front<T>* fronts;
    FrontMemory memory;
    FrontBytes* given;

    KRYLITH_PORTABLE void operator()(Index k) const {
        Front<T>& F = fronts[k];
        const FrontBytes bytes = bytes_of_front<T>(F.candidates, F.border(), F.is_symmetric);
        F.vector = reinterpret_cast<InDouble<T>*>(memory.factors + atomic_add(given->factors, bytes.factors));
        F.spare = F.vector + F.size;
        F.rows = reinterpret_cast<Index*>(F.spare + F.candidates);
        F.columns = F.is_symmetric ? F.rows : F.rows + F.candidates;
        F.inverse = reinterpret_cast<InversePivot<T>*>(F.spare + F.candidates + F.candidates);
        F.lower_values = reinterpret_cast<T*>(F.inverse + F.candidates);
        F.upper_values =
            F.is_symmetric
                ? reinterpret_cast<T*>(memory.workspace + atomic_add(given->workspace, bytes.workspace))
                : F.column(lower, F.candidates);
        F.lower_schur = reinterpret_cast<T*>(memory.schur + atomic_add(given->schur, bytes.schur));
        F.upper_schur = F.lower_schur + packed(F.border(), F.border());
    }
};

// A warp has a column to itself, and takes the children in order, so the sums need no atomics.
template <class T>
struct AssembleColumns : team::Kernel<char, 256, 4> {
    Forest<T> forest;
    Index first;
    const InDouble<T>* values;
    double shift;

    KRYLITH_PORTABLE void operator()(team::Share share, Shared&) const {
        const FrontShape shape = forest.shape[first + share.item];
        const Front<T>& F = forest.front[first + share.item];
        const Index size = F.size, sheets = F.sheets();
        for (Index line = share.warp(); line < sheets * size; line += share.warps()) {
            const auto sheet = Sheet(line & (sheets - 1));
            const Index j = line >> (sheets - 1);
            T* column = F.any_column(sheet, j);
            for (Index i = team::lane(); i < size - j; i += team::lanes) column[i] = 0;
            if (j < F.candidates && team::lane() == 0) F.order(sheet)[j] = j;
            team::sync_warp();
            if (j < shape.own) put_entries(F, sheet, j, shape.first_unknown + j, column);
            for (Index c = 0; c < shape.children; ++c) {
                team::sync_warp();
                add_child(F, forest.children[shape.first_child + c], sheet, j, column);
            }
        }
    }

    KRYLITH_PORTABLE void put_entries(const Front<T>& F, Sheet sheet, Index j, Index unknown,
                                      T* column) const {
        for (Index p = forest.entry_start[unknown] + team::lane(); p < forest.entry_start[unknown + 1];
             p += team::lanes) {
            const PlacedEntry entry = forest.entry[p];
            const Index place = sheet == lower ? entry.place : ~entry.place;
            if (place >= 0) column[F.shifted(place) - j] = T(values[entry.source]);
        }
        if (shift == 0) return;
        team::sync_warp();
        if (team::lane() == 0) column[0] += T(std::copysign(shift, real_part(column[0])));
    }

    // The "extend-add". What a child delayed comes first in it, but after the parent's own unknowns here.
    KRYLITH_PORTABLE void add_child(const Front<T>& F, Index number, Sheet sheet, Index j, T* column) const {
        const Front<T>& child = forest.front[number];
        const Index* place = forest.border_place + forest.shape[number].border_start;
        const Index own = F.own, delays = F.candidates - own, border = child.border(),
                    delayed = child.delayed();
        const bool is_delayed = j >= own && j < own + delays;
        const Index planned = j < own ? j : is_delayed ? own : j - delays;
        const Index first_below = first_not_below(place, 0, border, planned);
        Index from_column = child.candidates + first_below;
        if (is_delayed) {
            const Index k = j - child.delayed_to;
            if (k < 0 || k >= delayed) return;
            from_column = child.pivots + k;
            for (Index i = team::lane(); i < delayed - k; i += team::lanes)
                column[i] += child.column(sheet, from_column)[i];
        } else if (first_below == border || place[first_below] != planned) {
            return;
        } else if (j < own) {
            for (Index k = team::lane(); k < delayed; k += team::lanes)
                column[child.delayed_to + k - j] +=
                    child.column(child.mirror_of(sheet), child.pivots + k)[from_column - child.pivots - k];
        }

        struct Sum {
            Index place;
            T value;
        };
        const T* from = child.any_column(sheet, from_column) + (child.candidates + first_below - from_column);
        team::stream<4>(
            first_below + team::lane(), border, team::lanes,
            [&](Index i) {
                const Index to = place[i] + (place[i] < own ? 0 : delays) - j;
                return Sum{to, column[to] + from[i - first_below]};
            },
            [&](Index, Sum sum) { column[sum.place] = sum.value; });
    }
};

template <class T>
struct SummariseFront {
    Forest<T> forest;

    KRYLITH_PORTABLE void operator()(Index k, Summary& summary) const {
        const Front<T>& F = forest.front[k];
        const bool has_failed = forest.shape[k].parent < 0 && F.delayed() > 0;
        summary.merge(Summary::of_front(F.size, F.pivots, F.is_symmetric));
        summary.merge({0, 0, F.delayed(), F.zeros, F.negatives, has_failed ? infinite : F.largest});
    }
};

}  // namespace

template <class T>
Demand size_up(const Device& device, const Forest<T>& forest, Batch batch) {
    return reduce<Demand>(device, batch.count, SizeFront<T>{forest, batch.first});
}

template <class T>
void assemble(const Device& device, const Forest<T>& forest, Batch batch, FrontMemory memory,
              const InDouble<T>* values, double shift) {
    Array<FrontBytes> given = zeros<FrontBytes>(device, 1);
    for_each(device, batch.count, GiveMemory<T>{forest.front + batch.first, memory, given.data()});
    const Index lines = batch.most_size * (forest.is_symmetric ? 1 : 2);
    const Index lines_each = 1.0 * batch.count * lines > 1e5 && batch.most_size < 500 ? 32 : 8;
    team::run(device, {batch.count, divide_up(lines, lines_each)},
              AssembleColumns<T>{{}, forest, batch.first, values, shift});
}

template <class T>
Summary summarise(const Device& device, const Forest<T>& forest, Index fronts) {
    return reduce<Summary>(device, fronts, SummariseFront<T>{forest});
}

template Demand size_up(const Device&, const Forest<double>&, Batch);
template Demand size_up(const Device&, const Forest<float>&, Batch);
template void assemble(const Device&, const Forest<double>&, Batch, FrontMemory, const double*, double);
template void assemble(const Device&, const Forest<float>&, Batch, FrontMemory, const double*, double);
template Demand size_up(const Device&, const Forest<Complex>&, Batch);
template void assemble(const Device&, const Forest<Complex>&, Batch, FrontMemory, const Complex*, double);
template Summary summarise(const Device&, const Forest<Complex>&, Index);
template Summary summarise(const Device&, const Forest<double>&, Index);
template Summary summarise(const Device&, const Forest<float>&, Index);

}  // namespace krylith::fronts
