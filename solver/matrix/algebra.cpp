#include "solver/matrix/algebra.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "kernels/portable/columns.hpp"
#include "kernels/portable/long_rows.hpp"
#include "kernels/portable/transpose.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/halo_rows.hpp"

namespace krylith {
namespace {

Error too_dense() {
    return input_error("a coarse point would be coupled to over {} others", longest_product_row);
}

template <class V>
Array<V> joined(const Device& device, std::span<const V> first, std::span<const V> second) {
    Array<V> both(device, first.size() + second.size());
    copy(device, first, both);
    copy(device, second, std::span<V>(both).subspan(first.size()));
    return both;
}

}  // namespace

template <class T>
StackedRows<T>::StackedRows(const DistributedMatrix<T>& B, const HaloPlan& halo) : B_(B) {
    if (B.comm().size() == 1) return;
    const Device& device = B.device();
    const Partition& own = B.columns();
    const Csr<T, GlobalIndex> fetched = rows_from_owners(B, halo);
    std::ranges::set_union(B.halo().wanted, halo_columns(device, fetched.view(), own.first(), own.end()),
                           std::back_inserter(outside_));
    before_ = static_cast<Index>(std::ranges::lower_bound(outside_, own.first()) - outside_.begin());
    // From a numbering whose halo is these columns, of those outside.
    const auto renumber = [&](std::span<const Index> local, std::span<const GlobalIndex> columns,
                              std::span<Index> result) {
        std::vector<Index> places;
        for (Index k = 0; const GlobalIndex j : columns) {
            while (outside_[k] < j) ++k;
            places.push_back(k < before_ ? k : k + own.count());
        }
        number_in_order(device, local, own.count(), before_, to_device(device, places), result);
    };

    const CsrView<T> mine = B.local();
    const GlobalIndex entries = GlobalIndex{mine.entries} + fetched.entries();
    require_fits_one_rank(entries, 2 * B.total_entries(), "entries");
    std::vector<Index> extra_starts = to_host(device, fetched.row_start);
    for (Index& start : extra_starts) start += mine.entries;
    rows_ = {joined<Index>(device, std::span(mine.row_start, mine.rows), extra_starts),
             Array<Index>(device, entries),
             joined<T>(device, std::span(mine.value, mine.entries), fetched.value)};
    const std::span<Index> columns = rows_.column, extra_columns = columns.subspan(mine.entries);
    renumber(std::span(mine.column, mine.entries), B.halo().wanted, columns.first(mine.entries));
    number_locally<GlobalIndex>(device, fetched.column, own.first(), own.end(), to_device(device, outside_),
                                extra_columns);
    renumber(extra_columns, outside_, extra_columns);
}

template <class T>
DistributedMatrix<T> StackedRows<T>::distribute(const Partition& rows, Csr<T> C) const {
    return B_.sibling(rows, B_.columns(), std::move(C), before_, outside_);
}

template <class T>
DistributedMatrix<T> product(const DistributedMatrix<T>& A, const DistributedMatrix<T>& B,
                             Array<Index>& offsets, Order order) {
    if (A.comm().size() > 1) order = Order::by_column;  // the halo is looked for at the ends of rows
    const StackedRows<T> right(B, A.halo());
    std::optional<Csr<T>> C =
        matrix_product(A.device(), A.local(), right.view(), right.columns(), offsets, order);
    if (!C) throw too_dense();
    return right.distribute(A.rows(), std::move(*C));
}

template <class T>
DistributedMatrix<T> transposed(const DistributedMatrix<T>& A, ProductKernel kernel) {
    const auto distribute = [&](auto rows) {
        return DistributedMatrix<T>::from_global(A.comm(), A.device(), A.columns(), A.rows(), std::move(rows),
                                                 kernel);
    };
    Csr<T> local = transpose(A.device(), A.local(), A.columns().count() + A.halo().size());
    if (A.comm().size() == 1) return distribute(std::move(local));
    const Csr<T, GlobalIndex> received = rows_to_owners(A, local.view());
    return distribute(join_rows(A.device(), local.view(), A.rows().first(), received.view()));
}

template <class T>
DistributedMatrix<T> restriction_for(const DistributedMatrix<T>& P) {
    DistributedMatrix<T> R = transposed(P);
    if (R.local().entries > longest_product_row &&
        count_rows_longer_than(R.device(), R.local(), longest_product_row) > 0)
        throw too_dense();
    return R;
}

template DistributedMatrix<float> restriction_for(const DistributedMatrix<float>&);
template DistributedMatrix<double> restriction_for(const DistributedMatrix<double>&);
template class StackedRows<float>;
template class StackedRows<double>;
template DistributedMatrix<float> product(const DistributedMatrix<float>&, const DistributedMatrix<float>&,
                                          Array<Index>&, Order);
template DistributedMatrix<double> product(const DistributedMatrix<double>&, const DistributedMatrix<double>&,
                                           Array<Index>&, Order);
template DistributedMatrix<float> transposed(const DistributedMatrix<float>&, ProductKernel);
template DistributedMatrix<double> transposed(const DistributedMatrix<double>&, ProductKernel);

}  // namespace krylith
