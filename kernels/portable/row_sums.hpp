#pragma once

#include "kernels/csr.hpp"
#include "kernels/portable/parallel.hpp"
#include "kernels/portable/search.hpp"
#include "kernels/totals.hpp"
#ifdef __CUDACC__
#include "kernels/cuda/staging.cuh"
#endif

// A sum over each row, however long. A thread takes an ordinary row whole; a long one is cut into pieces for
// many threads. The cuts and the order of merging depend on the row's length alone, so a row's bits do not
// depend on the ranks, the threads or the device.
//
// The caller's `Summing` has these, of which the functions are const and KRYLITH_PORTABLE:
//   Row                          what a run of entries comes to; merge(next) takes in the run that follows
//   Total                        what all rows come to, as for reduce()
//   Row sum(i, A, begin, end)    of entries [begin, end) of row i; this view of A may hold no other row's
//   void finish(i, row, total)   once for each row
namespace krylith {

inline constexpr Index longest_whole_row = 1024;

// A Row or a Total for sums that have no use for one.
struct Nothing {
    KRYLITH_PORTABLE void merge(const Nothing&) {}
};

template <class Total>
struct OfWholeRows {
    Total total;
    Largest<Index> longest_left_out;

    KRYLITH_PORTABLE void merge(const OfWholeRows& other) {
        total.merge(other.total);
        longest_left_out.merge(other.longest_left_out);
    }
};

template <class Summing>
struct SumWholeRow {
    Summing summing;

    template <class View>
    KRYLITH_PORTABLE void operator()(Index i, View A, OfWholeRows<typename Summing::Total>& found) const {
        const Index begin = A.row_start[i], end = A.row_start[i + 1];
        if (end - begin > longest_whole_row)
            found.longest_left_out.add(end - begin);
        else
            summing.finish(i, summing.sum(i, A, begin, end), found.total);
    }
};

// The rows that are not taken whole, cut into pieces.
struct RowPieces {
    static constexpr Index entries_each = 64, merged_at_once = 32;

    RowPieces(const Device& device, Index all_rows, const Index* row_start);

    struct View {
        Index rows;
        const Index *row, *first_piece;

        // Which of these rows has that piece.
        KRYLITH_PORTABLE Index owner(Index piece) const {
            return first_not_below(first_piece, 0, rows, piece + 1) - 1;
        }
    };
    View view() const { return {static_cast<Index>(rows.size()), rows.data(), first_piece.data()}; }

    Array<Index> rows, first_piece;
    Index count = 0;
};

// Adds to what the whole rows came to the ones that they left out.
template <class Summing, class T, class Column>
typename Summing::Total with_long_rows(const Device& device, CsrView<T, Column> A, const Summing& summing,
                                       OfWholeRows<typename Summing::Total> found) {
    using Row = typename Summing::Row;
    using Total = typename Summing::Total;
    if (found.longest_left_out.value == 0) return found.total;
    const RowPieces pieces(device, A.rows, A.row_start);
    const RowPieces::View cut = pieces.view();
    Array<Row> sums(device, pieces.count);
    Row* sum = sums.data();
    for_each(device, pieces.count, [=] KRYLITH_PORTABLE(Index piece) {
        const Index k = cut.owner(piece), i = cut.row[k], last = A.row_start[i + 1];
        const Index begin = A.row_start[i] + (piece - cut.first_piece[k]) * RowPieces::entries_each;
        const Index end = begin + RowPieces::entries_each;
        sum[piece] = summing.sum(i, A, begin, end < last ? end : last);
    });
    // Up a tree, each of whose nodes is kept in the first piece under it.
    const Index most_pieces = divide_up(found.longest_left_out.value, RowPieces::entries_each);
    for (Index stride = 1; stride < most_pieces; stride *= RowPieces::merged_at_once)
        for_each(device, pieces.count, [=] KRYLITH_PORTABLE(Index piece) {
            const Index k = cut.owner(piece), reach = stride * RowPieces::merged_at_once;
            if ((piece - cut.first_piece[k]) % reach != 0) return;
            Row merged = sum[piece];
            for (Index next = piece + stride; next < piece + reach && next < cut.first_piece[k + 1];
                 next += stride)
                merged.merge(sum[next]);
            sum[piece] = merged;
        });
    found.total.merge(reduce<Total>(device, cut.rows, [=] KRYLITH_PORTABLE(Index k, Total & total) {
        summing.finish(cut.row[k], sum[cut.first_piece[k]], total);
    }));
    return found.total;
}

// Waits for the result. Long rows take memory, so ranks must agree before they next exchange anything.
template <class Summing, class T, class Column>
typename Summing::Total sum_rows(const Device& device, CsrView<T, Column> A, const Summing& summing) {
    using Found = OfWholeRows<typename Summing::Total>;
    const SumWholeRow<Summing> whole{summing};
#ifdef __CUDACC__
    if (device.is_gpu())
        return with_long_rows(device, A, summing, cuda::reduce_rows<Found>(device.context(), A, whole));
#endif
    return with_long_rows(device, A, summing, cpu::reduce<Found>(device, A.rows, [&](Index i, Found& found) {
                              whole(i, A, found);
                          }));
}

}  // namespace krylith
