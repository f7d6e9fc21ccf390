#include "kernels/portable/long_rows.hpp"

#include "kernels/portable/row_sums.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/totals.hpp"

namespace krylith {
namespace {

struct CountLonger {
    const Index* row_start;
    Index length;
    KRYLITH_PORTABLE void operator()(Index i, Sum<Index>& rows) const {
        rows.add(row_start[i + 1] - row_start[i] > length ? 1 : 0);
    }
};

struct IsLong {
    const Index* row_start;
    KRYLITH_PORTABLE bool operator()(Index i) const {
        return row_start[i + 1] - row_start[i] > longest_whole_row;
    }
};

struct CountPieces {
    const Index *row_start, *row;
    Index* pieces;
    KRYLITH_PORTABLE void operator()(Index k) const {
        pieces[k] = divide_up(row_start[row[k] + 1] - row_start[row[k]], RowPieces::entries_each);
    }
};

}  // namespace

RowPieces::RowPieces(const Device& device, Index all_rows, const Index* row_start)
    : rows(select(device, all_rows, IsLong{row_start})), first_piece(device, rows.size() + 1) {
    for_each(device, static_cast<Index>(rows.size()),
             CountPieces{row_start, rows.data(), first_piece.data()});
    count = counts_to_offsets(device, first_piece);
}

template <class T>
Index count_rows_longer_than(const Device& device, CsrView<T> A, Index length) {
    return reduce<Sum<Index>>(device, A.rows, CountLonger{A.row_start, length}).value;
}

Csr<double, GlobalIndex> cut_rows_longer_than(const Device& device, CsrView<double> A, SplitNumbers columns,
                                              Index length) {
    Csr<double, GlobalIndex> cut{Array<Index>(device, A.rows + std::size_t{1})};
    Index* start = cut.row_start.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        const Index own_length = A.row_start[i + 1] - A.row_start[i];
        start[i] = own_length > length ? 1 : own_length;
    });
    allocate_entries(device, cut);
    GlobalIndex* column = cut.column.data();
    double* value = cut.value.data();
    const Array<double> diagonals = diagonal_of(device, A);
    const double* diagonal = diagonals.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        const bool is_cut = A.row_start[i + 1] - A.row_start[i] > length;
        for (Index p = A.row_start[i], q = start[i]; q < start[i + 1]; ++p, ++q) {
            column[q] = columns[is_cut ? i : A.column[p]];
            value[q] = is_cut ? diagonal[i] : A.value[p];
        }
    });
    return cut;
}

template Index count_rows_longer_than(const Device&, CsrView<float>, Index);
template Index count_rows_longer_than(const Device&, CsrView<double>, Index);

}  // namespace krylith
