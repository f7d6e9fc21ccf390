#pragma once

#include <span>

#include "kernels/csr.hpp"
#include "kernels/scan.hpp"

// New matrices from the rows of old ones.
namespace krylith {

// For a matrix whose row_start holds the rows' lengths: makes them offsets, and makes room for the entries.
template <class Value, class Column>
void allocate_entries(const Device& device, Csr<Value, Column>& A) {
    const Index entries = counts_to_offsets(device, A.row_start);
    A.column = Array<Column>(device, entries);
    A.value = Array<Value>(device, entries);
}

// first, first + 1 and so on.
Array<Index> counting(const Device& device, Index count, Index first = 0);

// place[order[k]] = k
Array<Index> inverse_order(const Device& device, std::span<const Index> order);

// The listed rows of A followed by B, as they are stored.
template <class T, class Column>
Csr<T, Column> take_rows(const Device& device, CsrView<T, Column> A, CsrView<T, Column> B,
                         std::span<const Index> rows);

// A with column j renamed new_column[j], or left out if that is negative, and with its rows sorted.
Csr<double> rename_columns(const Device& device, CsrView<double> A, std::span<const Index> new_column);

// The listed rows, with column j renamed new_column[j], or left out if that is negative. The entries keep
// their order.
Csr<double, GlobalIndex> take_part(const Device& device, CsrView<double> A, std::span<const Index> rows,
                                   std::span<const double> new_column);

// The values of diag(row_scale) A diag(column_scale). False if one is not finite.
bool scale_entries(const Device& device, CsrView<double> A, std::span<const double> row_scale,
                   std::span<const double> column_scale, std::span<double> scaled);

// Scales for rows and columns, and the place that each column moves to.
struct Rescaling {
    Array<double> row_scale, column_scale, new_column;
};

// diag(row_scale) A diag(column_scale), with column j renamed new_column[j] and its rows sorted. The new
// numbers are doubles because that is what a halo exchange carries; they are exact up to 2^53.
Csr<double, GlobalIndex> scale_and_rename(const Device& device, CsrView<double> A,
                                          std::span<const double> row_scale,
                                          std::span<const double> column_scale,
                                          std::span<const double> new_column);

// The matrix whose row i holds value[i] in column[i], and nothing else.
Csr<double, GlobalIndex> one_entry_rows(const Device& device, std::span<const double> column,
                                        Array<double> value);

// Zero where a row has no entry in its own column.
template <class T>
Array<T> diagonal_of(const Device& device, CsrView<T> A);

// result[i] = factor x[i] / a_ii, except where that is zero or not finite, which leaves result[i] as it is.
template <class T>
void divide_by_diagonal(const Device& device, CsrView<double> A, double factor, std::span<const T> x,
                        std::span<T> result);

template <class T>
Array<T> row_sums(const Device& device, CsrView<T> A);

// A's values over `largest`, with each row times the sign of its diagonal entry, which is left in `signs`.
template <class T>
Array<T> normalised_values(const Device& device, CsrView<double> A, double largest, std::span<T> signs);

// The sum over entries of their distance from the diagonal.
double total_distance_from_diagonal(const Device& device, CsrView<double> A);

}  // namespace krylith
