#include "kernels/portable/transpose.hpp"

#include "kernels/cuda/sort.hpp"
#include "kernels/portable/atomics.hpp"
#include "kernels/portable/parallel.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/search.hpp"

namespace krylith {
namespace {

// On a GPU, fills a transpose whose offsets are known, by a stable sort of the entries by column.
template <class T>
void transpose_by_sorting(const Device& device, CsrView<T> A, Csr<T>& result) {
    Array<Index> keys = to_device(device, std::span(A.column, A.entries)), sources(device, A.entries);
    Index* source = sources.data();
    for_each(device, A.entries, [=] KRYLITH_PORTABLE(Index p) { source[p] = p; });
    if (device.is_gpu()) cuda::sort_by_key(device, keys, sources);
    source = sources.data();
    Index* column = result.column.data();
    T* value = result.value.data();
    for_each(device, A.entries, [=] KRYLITH_PORTABLE(Index q) {
        column[q] = first_not_below(A.row_start, 0, A.rows, source[q] + 1) - 1;
        value[q] = A.value[source[q]];
    });
}

}  // namespace

template <class T>
Csr<T> transpose(const Device& device, CsrView<T> A, Index columns) {
    Csr<T> result{zeros<Index>(device, columns + std::size_t{1})};
    Index* start = result.row_start.data();
    Array<Index> arrivals(device, A.entries);
    Index* arrival = arrivals.data();
    const bool alone = !device.is_gpu() && device.threads() == 1;
    for_each(device, A.entries, Tally{A.column, start, arrival, alone});
    // Placing entries by counting, at the end of this function, costs the square of a column's length.
    constexpr Index longest_to_count = 512;
    const bool has_long_column = !alone && largest_of(device, result.row_start) > longest_to_count;
    allocate_entries(device, result);
    Index* column = result.column.data();
    T* value = result.value.data();
    if (has_long_column && device.is_gpu()) {
        arrivals = {};
        transpose_by_sorting(device, A, result);
        return result;
    }
    if (has_long_column) {
        Array<Index> counts = zeros<Index>(device, columns);
        const Tally in_order{A.column, counts.data(), arrival, true};
        for (Index p = 0; p < A.entries; ++p) in_order(p);
    }
    if (alone || has_long_column) {  // so they arrived in order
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

template Csr<float> transpose(const Device&, CsrView<float>, Index);
template Csr<double> transpose(const Device&, CsrView<double>, Index);
template Csr<float, GlobalIndex> join_rows(const Device&, CsrView<float>, GlobalIndex,
                                           CsrView<float, GlobalIndex>);
template Csr<double, GlobalIndex> join_rows(const Device&, CsrView<double>, GlobalIndex,
                                            CsrView<double, GlobalIndex>);

}  // namespace krylith
