#include "kernels/portable/columns.hpp"

#include <algorithm>

#include "kernels/cuda/sort.hpp"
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

struct NumberGlobally {
    const Index* local;
    SplitNumbers numbers;

    KRYLITH_PORTABLE GlobalIndex operator()(Index p) const { return numbers[local[p]]; }
};

struct NumberInOrder {
    const Index *local, *halo_place;
    Index owned, before;

    KRYLITH_PORTABLE Index operator()(Index p) const {
        return local[p] < owned ? before + local[p] : halo_place[local[p] - owned];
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
    const bool sorts_on_gpu = device.is_gpu() && uses.size() > 4096;  // fewer are not worth the launches
    if (sorts_on_gpu) cuda::sort_without_repeats(device, uses);
    std::vector<Column> columns = to_host(device, uses);
    if (!sorts_on_gpu) std::sort(columns.begin(), columns.end());
    return {columns.begin(), std::unique(columns.begin(), columns.end())};
}

template <class Column>
void number_locally(const Device& device, std::span<const Column> global, GlobalIndex first, GlobalIndex end,
                    std::span<const GlobalIndex> halo, std::span<Index> local) {
    for_each(device, static_cast<Index>(global.size()),
             NumberLocally<Column>{global.data(), first, end, halo.data(), static_cast<Index>(halo.size()),
                                   local.data()});
}

Array<GlobalIndex> number_globally(const Device& device, std::span<const Index> local, SplitNumbers numbers) {
    Array<GlobalIndex> global(device, local.size());
    assign<GlobalIndex>(device, global, NumberGlobally{local.data(), numbers});
    return global;
}

void number_in_order(const Device& device, std::span<const Index> local, Index owned, Index before,
                     std::span<const Index> halo_place, std::span<Index> result) {
    assign(device, result, NumberInOrder{local.data(), halo_place.data(), owned, before});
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
