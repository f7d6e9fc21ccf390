#include "kernels/portable/columns.hpp"

#include <algorithm>

#include "kernels/portable/parallel.hpp"
#include "kernels/portable/search.hpp"

namespace krylith {
namespace {

template <class Column>
struct NumberLocally {
    const Column* global;
    GlobalIndex first, end;
    const GlobalIndex* halo;
    Index halo_size;
    Index* local;

    KRYLITH_PORTABLE void operator()(Index p) const {
        const GlobalIndex column = global[p];
        const bool owned = column >= first && column < end;
        local[p] = static_cast<Index>(owned ? column - first
                                            : end - first + first_not_below(halo, 0, halo_size, column));
    }
};

struct MarkUsedColumn {
    CsrView<double> A;
    std::uint8_t* mark;

    KRYLITH_PORTABLE void operator()(Index p) const {
        if (A.value[p] != 0) mark[A.column[p]] = 1;
    }
};

}  // namespace

template <class T, class Column>
std::vector<GlobalIndex> halo_columns(const Device& device, CsrView<T, Column> A, GlobalIndex first,
                                      GlobalIndex end) {
    Array<Index> offsets(device, A.rows + std::size_t{1});
    Index* offset = offsets.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        const Index begin = A.row_start[i], last = A.row_start[i + 1];
        const Index own = skip_below(A.column, begin, last, static_cast<Column>(first));
        const bool ends_outside = own < last && A.column[last - 1] >= end;
        const Index after =
            ends_outside ? first_not_below(A.column, own, last, static_cast<Column>(end)) : last;
        offset[i] = (own - begin) + (last - after);
    });
    Array<Column> uses(device, counts_to_offsets(device, offsets));
    Column* use = uses.data();
    // A row's uses are its first few entries and its last few.
    for_each(device, static_cast<Index>(uses.size()), [=] KRYLITH_PORTABLE(Index k) {
        const Index i = first_not_below(offset, 0, A.rows, k + 1) - 1;
        const Column from_front = A.column[A.row_start[i] + (k - offset[i])];
        use[k] = from_front < first ? from_front : A.column[A.row_start[i + 1] - (offset[i + 1] - k)];
    });
    std::vector<Column> columns = to_host(device, uses);
    std::sort(columns.begin(), columns.end());
    return {columns.begin(), std::unique(columns.begin(), columns.end())};
}

template <class Column>
void number_locally(const Device& device, std::span<const Column> global, GlobalIndex first, GlobalIndex end,
                    std::span<const GlobalIndex> halo, std::span<Index> local) {
    for_each(device, static_cast<Index>(global.size()),
             NumberLocally<Column>{global.data(), first, end, halo.data(), static_cast<Index>(halo.size()),
                                   local.data()});
}

Array<std::uint8_t> mark_used_columns(const Device& device, CsrView<double> A, Index columns) {
    Array<std::uint8_t> marks = zeros<std::uint8_t>(device, columns);
    for_each(device, A.entries, MarkUsedColumn{A, marks.data()});
    return marks;
}

Occurrences find_unmarked(const Device& device, std::span<std::uint8_t> marks, std::span<const Index> more,
                          GlobalIndex first) {
    std::uint8_t* mark = marks.data();
    const Index* place = more.data();
    for_each(device, static_cast<Index>(more.size()), [=] KRYLITH_PORTABLE(Index k) { mark[place[k]] = 1; });
    return reduce<Occurrences>(device, static_cast<Index>(marks.size()),
                               [=] KRYLITH_PORTABLE(Index j, Occurrences & found) {
                                   if (mark[j] == 0) found.note(first + j);
                               });
}

template std::vector<GlobalIndex> halo_columns(const Device&, CsrView<double, Index>, GlobalIndex,
                                               GlobalIndex);
template std::vector<GlobalIndex> halo_columns(const Device&, CsrView<double, GlobalIndex>, GlobalIndex,
                                               GlobalIndex);
template std::vector<GlobalIndex> halo_columns(const Device&, CsrView<float, Index>, GlobalIndex,
                                               GlobalIndex);
template std::vector<GlobalIndex> halo_columns(const Device&, CsrView<float, GlobalIndex>, GlobalIndex,
                                               GlobalIndex);
template void number_locally(const Device&, std::span<const Index>, GlobalIndex, GlobalIndex,
                             std::span<const GlobalIndex>, std::span<Index>);
template void number_locally(const Device&, std::span<const GlobalIndex>, GlobalIndex, GlobalIndex,
                             std::span<const GlobalIndex>, std::span<Index>);

}  // namespace krylith
