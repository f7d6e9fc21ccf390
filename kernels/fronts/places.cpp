// From the matrix's own numbers to places in fronts.
#include "kernels/fronts/fronts.hpp"
#include "kernels/portable/atomics.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/search.hpp"
#include "kernels/portable/team.hpp"
#include "kernels/totals.hpp"

namespace krylith::fronts {
namespace {

// -1 if the front does not reach that unknown.
KRYLITH_PORTABLE Index place_of(Index unknown, const FrontShape& shape, const Index* borders) {
    if (unknown < shape.first_unknown + shape.own) return unknown - shape.first_unknown;
    const Index* border = borders + shape.border_start;
    const Index k = first_not_below(border, 0, shape.border, unknown);
    return k < shape.border && border[k] == unknown ? shape.own + k : -1;
}

struct PlaceBorder : team::Kernel<> {
    const FrontShape* shapes;
    const Index* border;
    Index *border_place, *front_of;

    KRYLITH_PORTABLE void operator()(team::Share share, Shared&) const {
        const FrontShape shape = shapes[share.item];
        for (Index k = team::rank(); k < shape.own; k += team::size())
            front_of[shape.first_unknown + k] = share.item;
        for (Index k = team::rank(); k < shape.border; k += team::size())
            border_place[shape.border_start + k] =
                place_of(border[shape.border_start + k], shapes[shape.parent], border);
    }
};

struct EntryLocator {
    static constexpr Index nowhere = -1, mirrored = -2;
    struct Location {
        Index unknown, place;
    };

    CsrView<double> A;
    const FrontShape* shapes;
    const Index *border, *renumbered, *front_of;
    bool is_symmetric;

    KRYLITH_PORTABLE Location operator()(Index p) const {
        const Index i = renumbered[first_not_below(A.row_start, 0, A.rows, p + 1) - 1],
                    j = renumbered[A.column[p]];
        const Index unknown = std::min(i, j),
                    place = place_of(std::max(i, j), shapes[front_of[unknown]], border);
        if (place < 0) return {nowhere, 0};
        if (i >= j) return {unknown, place};
        return {is_symmetric ? mirrored : unknown, ~place};
    }
};

}  // namespace

Csr<double> nonzero_pattern(const Device& device, CsrView<double> A) {
    Csr<double> pattern{Array<Index>(device, A.rows + std::size_t{1}),
                        select(device, A.entries, [=] KRYLITH_PORTABLE(Index p) { return A.value[p] != 0; })};
    const Index *kept = pattern.column.data(), count = pattern.entries();
    assign<Index>(device, pattern.row_start,
                  [=] KRYLITH_PORTABLE(Index i) { return first_not_below(kept, 0, count, A.row_start[i]); });
    assign<Index>(device, pattern.column, [=] KRYLITH_PORTABLE(Index k) { return A.column[kept[k]]; });
    return pattern;
}

Places find_places(const Device& device, CsrView<double> A, std::span<const FrontShape> shapes,
                   std::span<const Index> order, std::span<const Index> border, bool is_symmetric) {
    Places places{Array<Index>(device, border.size()), zeros<Index>(device, A.rows + std::size_t{1})};
    Array<Index> front_of(device, A.rows);
    team::run(device, {static_cast<Index>(shapes.size()), 1, 64},
              PlaceBorder{{}, shapes.data(), border.data(), places.border_place.data(), front_of.data()});

    const Array<Index> renumbered = inverse_order(device, order);
    const EntryLocator locate{A,           shapes.data(), border.data(), renumbered.data(), front_of.data(),
                              is_symmetric};
    Index* start = places.entry_start.data();
    places.left_out = select(device, A.entries, [=] KRYLITH_PORTABLE(Index p) {
        const Index unknown = locate(p).unknown;
        if (unknown >= 0) atomic_add(start[unknown], 1);
        return unknown == EntryLocator::nowhere;
    });
    places.entry = Array<PlacedEntry>(device, counts_to_offsets(device, places.entry_start));

    // No two entries share a place, so their order in the list changes nothing.
    Array<Index> next_free = to_device(device, places.entry_start);
    Index* next = next_free.data();
    PlacedEntry* entry = places.entry.data();
    for_each(device, A.entries, [=] KRYLITH_PORTABLE(Index p) {
        const EntryLocator::Location at = locate(p);
        if (at.unknown >= 0) entry[atomic_add(next[at.unknown], 1)] = {at.place, p};
    });
    return places;
}

bool are_zero(const Device& device, CsrView<double> A, std::span<const Index> entries) {
    const Index* entry = entries.data();
    return !reduce<Occurrences>(device, static_cast<Index>(entries.size()),
                                [=] KRYLITH_PORTABLE(Index k, Occurrences & found) {
                                    if (A.value[entry[k]] != 0) found.note(k);
                                });
}

}  // namespace krylith::fronts
