#include "kernels/portable/rows.hpp"

#include <utility>

#include "kernels/portable/row_sums.hpp"
#include "kernels/portable/vectors.hpp"
#include "kernels/totals.hpp"

namespace krylith {
namespace {

// Shell's method: insertion for the usual short row, and still quick on a long one.
template <class Column>
KRYLITH_PORTABLE void sort_row(Column* column, double* value, Index count) {
    Index gap = 1;
    while (gap < count / 9) gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3)
        for (Index p = gap; p < count; ++p) {
            const Column moved_column = column[p];
            const double moved_value = value[p];
            Index q = p;
            for (; q >= gap && column[q - gap] > moved_column; q -= gap) {
                column[q] = column[q - gap];
                value[q] = value[q - gap];
            }
            column[q] = moved_column;
            value[q] = moved_value;
        }
}

template <class T>
struct FindDiagonal {
    using Row = Sum<T>;
    using Total = Nothing;

    T* diagonal;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<T> A, Index begin, Index end) const {
        for (Index p = begin; p < end; ++p)
            if (A.column[p] == i) return {A.value[p]};
        return {};
    }
    KRYLITH_PORTABLE void finish(Index i, Row found, Nothing&) const { diagonal[i] = found.value; }
};

template <class T>
struct DivideByDiagonal : FindDiagonal<double> {
    double factor;
    const T* x;
    T* result;

    KRYLITH_PORTABLE void finish(Index i, Sum<double> found, Nothing&) const {
        const auto quotient = static_cast<T>(factor * x[i] / found.value);
        if (std::isfinite(quotient) && quotient != 0) result[i] = quotient;
    }
};

// Counts the negative ones.
template <class T>
struct FindDiagonalSign : FindDiagonal<T> {
    using Total = Sum<Index>;

    KRYLITH_PORTABLE void finish(Index i, Sum<T> found, Total& negative) const {
        this->diagonal[i] = found.value < 0 ? -1 : 1;
        negative.add(found.value < 0 ? 1 : 0);
    }
};

template <class T>
struct MultiplyBySign {
    using Row = Nothing;
    using Total = Nothing;

    const T* sign;
    T* value;

    KRYLITH_PORTABLE Nothing sum(Index i, CsrView<T> A, Index begin, Index end) const {
        for (Index p = begin; p < end; ++p) value[p] = sign[i] * A.value[p];
        return {};
    }
    KRYLITH_PORTABLE void finish(Index, Nothing, Nothing&) const {}
};

struct AddDistances {
    using Row = Sum<double>;
    using Total = Sum<double>;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        Row distance;
        for (Index p = begin; p < end; ++p) distance.add(std::abs(A.column[p] - i));
        return distance;
    }
    KRYLITH_PORTABLE void finish(Index, Row distance, Total& total) const { total.merge(distance); }
};

struct ScaleEntries {
    using Row = Sum<Index>;  // the entries that overflow
    using Total = Sum<Index>;

    const double *left, *right;
    double* value;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        Row overflows;
        const double own = left[i];
        for (Index p = begin; p < end; ++p) {
            const double scaled = value[p] = own * A.value[p] * right[A.column[p]];
            overflows.add(std::isfinite(scaled) ? 0 : 1);
        }
        return overflows;
    }
    KRYLITH_PORTABLE void finish(Index, Row overflows, Total& total) const { total.merge(overflows); }
};

struct ScaleAndRename {
    using Row = Sum<Index>;  // the entries that come out of order
    using Total = Nothing;

    const double *left, *right, *name;
    const Index* row_start;
    GlobalIndex* column;
    double* value;

    KRYLITH_PORTABLE Row sum(Index i, CsrView<double> A, Index begin, Index end) const {
        Row unsorted;
        double previous = begin > row_start[i] ? name[A.column[begin - 1]] : -1;
        for (Index p = begin; p < end; ++p) {
            const double renamed = name[A.column[p]];
            column[p] = static_cast<GlobalIndex>(renamed);
            value[p] = left[i] * A.value[p] * right[A.column[p]];
            unsorted.add(renamed < previous ? 1 : 0);
            previous = renamed;
        }
        return unsorted;
    }
    KRYLITH_PORTABLE void finish(Index i, Row unsorted, Nothing&) const {
        const Index begin = row_start[i];
        if (unsorted.value > 0) sort_row(column + begin, value + begin, row_start[i + 1] - begin);
    }
};

}  // namespace

Array<Index> inverse_order(const Device& device, std::span<const Index> order) {
    Array<Index> places(device, order.size());
    Index* place = places.data();
    const Index* item = order.data();
    for_each(device, static_cast<Index>(order.size()), [=] KRYLITH_PORTABLE(Index k) { place[item[k]] = k; });
    return places;
}

Array<Index> counting(const Device& device, Index count, Index first) {
    Array<Index> numbers(device, count);
    Index* number = numbers.data();
    for_each(device, count, [=] KRYLITH_PORTABLE(Index k) { number[k] = first + k; });
    return numbers;
}

template <class T, class Column>
Csr<T, Column> take_rows(const Device& device, CsrView<T, Column> A, CsrView<T, Column> B,
                         std::span<const Index> rows) {
    Csr<T, Column> taken{Array<Index>(device, rows.size() + 1)};
    Index* start = taken.row_start.data();
    const Index* row = rows.data();
    for_each(device, taken.rows(), [=] KRYLITH_PORTABLE(Index k) {
        const Index* offsets = row[k] < A.rows ? A.row_start + row[k] : B.row_start + (row[k] - A.rows);
        start[k] = offsets[1] - offsets[0];
    });
    allocate_entries(device, taken);
    Column* column = taken.column.data();
    T* value = taken.value.data();
    for_each(device, taken.rows(), [=] KRYLITH_PORTABLE(Index k) {
        const CsrView<T, Column> from = row[k] < A.rows ? A : B;
        Index p = from.row_start[row[k] < A.rows ? row[k] : row[k] - A.rows];
        for (Index q = start[k]; q < start[k + 1]; ++q, ++p) {
            column[q] = from.column[p];
            value[q] = from.value[p];
        }
    });
    return taken;
}

Csr<double> rename_columns(const Device& device, CsrView<double> A, std::span<const Index> new_column) {
    Csr<double> renamed{Array<Index>(device, A.rows + std::size_t{1})};
    Index* start = renamed.row_start.data();
    const Index* name = new_column.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index count = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) count += name[A.column[p]] >= 0 ? 1 : 0;
        start[i] = count;
    });
    allocate_entries(device, renamed);
    Index* column = renamed.column.data();
    double* value = renamed.value.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index q = start[i];
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            if (name[A.column[p]] < 0) continue;
            column[q] = name[A.column[p]];
            value[q++] = A.value[p];
        }
        sort_row(column + start[i], value + start[i], q - start[i]);
    });
    return renamed;
}

Csr<double, GlobalIndex> take_part(const Device& device, CsrView<double> A, std::span<const Index> rows,
                                   std::span<const double> new_column) {
    Csr<double, GlobalIndex> part{Array<Index>(device, rows.size() + 1)};
    Index* start = part.row_start.data();
    const Index* row = rows.data();
    const double* name = new_column.data();
    for_each(device, part.rows(), [=] KRYLITH_PORTABLE(Index k) {
        Index count = 0;
        for (Index p = A.row_start[row[k]]; p < A.row_start[row[k] + 1]; ++p)
            count += name[A.column[p]] >= 0 ? 1 : 0;
        start[k] = count;
    });
    allocate_entries(device, part);
    GlobalIndex* column = part.column.data();
    double* value = part.value.data();
    for_each(device, part.rows(), [=] KRYLITH_PORTABLE(Index k) {
        for (Index p = A.row_start[row[k]], q = start[k], end = start[k + 1]; q < end; ++p) {
            if (name[A.column[p]] < 0) continue;
            column[q] = static_cast<GlobalIndex>(name[A.column[p]]);
            value[q++] = A.value[p];
        }
    });
    return part;
}

bool scale_entries(const Device& device, CsrView<double> A, std::span<const double> row_scale,
                   std::span<const double> column_scale, std::span<double> scaled) {
    return sum_rows(device, A, ScaleEntries{row_scale.data(), column_scale.data(), scaled.data()}).value == 0;
}

Csr<double, GlobalIndex> scale_and_rename(const Device& device, CsrView<double> A,
                                          std::span<const double> row_scale,
                                          std::span<const double> column_scale,
                                          std::span<const double> new_column) {
    Csr<double, GlobalIndex> result{to_device(device, std::span(A.row_start, A.rows + std::size_t{1})),
                                    Array<GlobalIndex>(device, A.entries), Array<double>(device, A.entries)};
    sum_rows(device, A,
             ScaleAndRename{row_scale.data(), column_scale.data(), new_column.data(), A.row_start,
                            result.column.data(), result.value.data()});
    return result;
}

Csr<double, GlobalIndex> one_entry_rows(const Device& device, std::span<const double> column,
                                        Array<double> value) {
    const auto rows = static_cast<Index>(column.size());
    Csr<double, GlobalIndex> result{Array<Index>(device, column.size() + 1), Array<GlobalIndex>(device, rows),
                                    std::move(value)};
    Index* start = result.row_start.data();
    GlobalIndex* to = result.column.data();
    const double* from = column.data();
    for_each(device, rows + 1, [=] KRYLITH_PORTABLE(Index i) {
        start[i] = i;
        if (i < rows) to[i] = static_cast<GlobalIndex>(from[i]);
    });
    return result;
}

template <class T>
void divide_by_diagonal(const Device& device, CsrView<double> A, double factor, std::span<const T> x,
                        std::span<T> result) {
    sum_rows(device, A, DivideByDiagonal<T>{{}, factor, x.data(), result.data()});
}

template <class T>
Array<T> diagonal_of(const Device& device, CsrView<T> A) {
    Array<T> diagonal(device, A.rows);
    sum_rows(device, A, FindDiagonal<T>{diagonal.data()});
    return diagonal;
}

double total_distance_from_diagonal(const Device& device, CsrView<double> A) {
    return sum_rows(device, A, AddDistances{}).value;
}

template <class T>
Array<T> row_sums(const Device& device, CsrView<T> A) {
    Array<T> sums(device, A.rows);
    T* sum = sums.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        T total = 0;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) total += A.value[p];
        sum[i] = total;
    });
    return sums;
}

template <class T>
Array<T> normalised_values(const Device& device, CsrView<double> A, double largest, std::span<T> signs) {
    Array<T> values(device, A.entries);
    divide<double, T>(device, {A.value, std::size_t(A.entries)}, largest, values);
    const CsrView<T> divided{A.rows, A.entries, A.row_start, A.column, values.data()};
    if (sum_rows(device, divided, FindDiagonalSign<T>{{signs.data()}}).value > 0)
        sum_rows(device, divided, MultiplyBySign<T>{signs.data(), values.data()});
    return values;
}

template Csr<float> take_rows(const Device&, CsrView<float>, CsrView<float>, std::span<const Index>);
template Csr<float, GlobalIndex> take_rows(const Device&, CsrView<float, GlobalIndex>,
                                           CsrView<float, GlobalIndex>, std::span<const Index>);
template Csr<double, GlobalIndex> take_rows(const Device&, CsrView<double, GlobalIndex>,
                                            CsrView<double, GlobalIndex>, std::span<const Index>);
template Array<float> diagonal_of(const Device&, CsrView<float>);
template void divide_by_diagonal(const Device&, CsrView<double>, double, std::span<const float>,
                                 std::span<float>);
template Array<double> diagonal_of(const Device&, CsrView<double>);
template void divide_by_diagonal(const Device&, CsrView<double>, double, std::span<const double>,
                                 std::span<double>);
template Array<float> row_sums(const Device&, CsrView<float>);
template Array<float> normalised_values(const Device&, CsrView<double>, double, std::span<float>);
template Csr<double> take_rows(const Device&, CsrView<double>, CsrView<double>, std::span<const Index>);
template Array<double> row_sums(const Device&, CsrView<double>);
template Array<double> normalised_values(const Device&, CsrView<double>, double, std::span<double>);

}  // namespace krylith
