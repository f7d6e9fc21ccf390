#include "kernels/portable/transpose.hpp"

#include "kernels/portable/atomics.hpp"
#include "kernels/portable/parallel.hpp"
#include "kernels/portable/rows.hpp"

namespace krylith {

template <class T>
std::optional<Csr<T>> transpose(const Device& device, CsrView<T> A, Index columns, Index longest) {
    Csr<T> result{zeros<Index>(device, columns + std::size_t{1})};
    Index* start = result.row_start.data();
    Array<Index> arrivals(device, A.entries);
    Index* arrival = arrivals.data();
    const bool alone = !device.is_gpu() && device.threads() == 1;
    for_each(device, A.entries, Tally{A.column, start, arrival, alone});
    if (largest_of(device, result.row_start) > longest) return {};
    allocate_entries(device, result);
    Index* column = result.column.data();
    T* value = result.value.data();
    if (alone) {  // so they arrived in order
        for (Index i = 0; i < A.rows; ++i)
            for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
                column[start[A.column[p]] + arrival[p]] = i;
                value[start[A.column[p]] + arrival[p]] = A.value[p];
            }
        return result;
    }

    // Rows are listed in any order. Each entry then finds its place by counting the lower ones in its list.
    Array<Index> lists(device, A.entries);
    Index* list = lists.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) list[start[A.column[p]] + arrival[p]] = i;
    });
    for_each(device, A.entries, [=] KRYLITH_PORTABLE(Index p) {
        const Index begin = start[A.column[p]], end = start[A.column[p] + 1], i = list[begin + arrival[p]];
        Index place = begin;
        for (Index q = begin; q < end; ++q) place += list[q] < i ? 1 : 0;
        column[place] = i;
        value[place] = A.value[p];
    });
    return result;
}

template <class T>
Csr<T, GlobalIndex> join_rows(const Device& device, CsrView<T> A, GlobalIndex offset,
                              CsrView<T, GlobalIndex> B) {
    Csr<T, GlobalIndex> joined{Array<Index>(device, B.rows + std::size_t{1})};
    Index* start = joined.row_start.data();
    for_each(device, B.rows, [=] KRYLITH_PORTABLE(Index i) {
        start[i] = A.row_start[i + 1] - A.row_start[i] + B.row_start[i + 1] - B.row_start[i];
    });
    allocate_entries(device, joined);
    GlobalIndex* column = joined.column.data();
    T* value = joined.value.data();
    for_each(device, B.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index p = A.row_start[i], q = B.row_start[i];
        for (Index place = start[i]; place < start[i + 1]; ++place) {
            const bool from_b =
                p == A.row_start[i + 1] || (q < B.row_start[i + 1] && B.column[q] < offset + A.column[p]);
            column[place] = from_b ? B.column[q] : offset + A.column[p];
            value[place] = from_b ? B.value[q++] : A.value[p++];
        }
    });
    return joined;
}

template std::optional<Csr<float>> transpose(const Device&, CsrView<float>, Index, Index);
template std::optional<Csr<double>> transpose(const Device&, CsrView<double>, Index, Index);
template Csr<float, GlobalIndex> join_rows(const Device&, CsrView<float>, GlobalIndex,
                                           CsrView<float, GlobalIndex>);
template Csr<double, GlobalIndex> join_rows(const Device&, CsrView<double>, GlobalIndex,
                                            CsrView<double, GlobalIndex>);

}  // namespace krylith
