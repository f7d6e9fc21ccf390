#include "solver/matrix/algebra.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/matrix_product.hpp"
#include "kernels/portable/long_rows.hpp"
#include "kernels/portable/transpose.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {
namespace {

Error too_dense() {
    return input_error("a coarse point would be coupled to over {} others", longest_product_row);
}

template <class T>
struct Entry {
    GlobalIndex row, column;
    T value;
};

// The rows of a local transpose that belong to other ranks go to them. Returns those that came here.
template <class T>
Csr<T, GlobalIndex> exchange_halo_rows(const DistributedMatrix<T>& A, const Csr<T>& local) {
    const Device& device = A.device();
    const Partition& owners = A.columns();
    const auto start = to_host(device, std::span<const Index>(local.row_start).subspan(owners.count()));
    const auto column = to_host(device, std::span<const Index>(local.column).subspan(start[0]));
    const auto value = to_host(device, std::span<const T>(local.value).subspan(start[0]));
    Parcels<Entry<T>> sent{{}, std::vector<std::int64_t>(A.comm().size())};
    for (Index k = 0; k < A.halo().size(); ++k) {
        const GlobalIndex row = A.halo().wanted[k];
        sent.counts[owners.owner(row)] += start[k + 1] - start[k];
        for (Index p = start[k] - start[0]; p < start[k + 1] - start[0]; ++p)
            sent.values.push_back({row, A.rows().first() + column[p], value[p]});
    }

    std::vector<Entry<T>> received = A.comm().exchange(sent).values;
    std::ranges::stable_sort(received, {}, &Entry<T>::row);
    std::vector<Index> row_start(owners.count() + std::size_t{1});
    std::vector<GlobalIndex> columns;
    std::vector<T> values;
    for (const Entry<T>& entry : received) {
        ++row_start[entry.row - owners.first() + 1];
        columns.push_back(entry.column);
        values.push_back(entry.value);
    }
    std::inclusive_scan(row_start.begin(), row_start.end(), row_start.begin());
    return {to_device(device, row_start), to_device(device, columns), to_device(device, values)};
}

template <class V>
Array<V> joined(const Device& device, std::span<const V> on_device, const std::vector<V>& on_host) {
    Array<V> both(device, on_device.size() + on_host.size());
    copy(device, on_device, both);
    copy(device, on_host, std::span<V>(both).subspan(on_device.size()));
    return both;
}

}  // namespace

template <class T>
StackedRows<T>::StackedRows(const DistributedMatrix<T>& B, const HaloPlan& halo) : B_(B) {
    if (B.comm().size() == 1) return;
    const Device& device = B.device();
    const Partition& own = B.columns();
    const RowBlock fetched = fetch_rows(B, halo.wanted);
    outside_ = B.halo().wanted;
    std::ranges::copy_if(fetched.column, std::back_inserter(outside_),
                         [&](GlobalIndex j) { return !own.owns(j); });
    std::sort(outside_.begin(), outside_.end());
    outside_.erase(std::unique(outside_.begin(), outside_.end()), outside_.end());

    const auto outside_below = [&](GlobalIndex j) {
        return static_cast<Index>(std::ranges::lower_bound(outside_, j) - outside_.begin());
    };
    before_ = outside_below(own.first());
    const auto place_of = [&](GlobalIndex j) {
        if (own.owns(j)) return before_ + static_cast<Index>(j - own.first());
        return outside_below(j) + (j < own.first() ? 0 : own.count());
    };
    std::vector<Index> new_column(own.count()), extra_columns(fetched.entries());
    std::iota(new_column.begin(), new_column.end(), before_);
    std::ranges::transform(B.halo().wanted, std::back_inserter(new_column), place_of);
    std::ranges::transform(fetched.column, extra_columns.begin(), place_of);

    const CsrView<T> mine = B.local();
    const GlobalIndex entries = GlobalIndex{mine.entries} + fetched.entries();
    require_fits_one_rank(entries, 2 * B.total_entries(), "entries");
    std::vector<Index> extra_starts = fetched.row_start;
    for (Index& start : extra_starts) start += mine.entries;
    rows_ = {joined(device, std::span(mine.row_start, mine.rows), extra_starts),
             Array<Index>(device, entries),
             joined(device, std::span(mine.value, mine.entries),
                    std::vector<T>(fetched.value.begin(), fetched.value.end()))};
    gather<Index>(device, std::span(mine.column, mine.entries), to_device(device, new_column), rows_.column);
    copy(device, extra_columns, std::span<Index>(rows_.column).subspan(mine.entries));
}

template <class T>
DistributedMatrix<T> StackedRows<T>::distribute(const Partition& rows, Csr<T> C) const {
    return B_.sibling(rows, B_.columns(), std::move(C), before_, outside_);
}

template <class T>
DistributedMatrix<T> product(const DistributedMatrix<T>& A, const DistributedMatrix<T>& B,
                             Array<Index>& offsets) {
    const StackedRows<T> right(B, A.halo());
    std::optional<Csr<T>> C = matrix_product(A.device(), A.local(), right.view(), right.columns(), offsets);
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
    const Csr<T, GlobalIndex> received = exchange_halo_rows(A, local);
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
                                          Array<Index>&);
template DistributedMatrix<double> product(const DistributedMatrix<double>&, const DistributedMatrix<double>&,
                                           Array<Index>&);
template DistributedMatrix<float> transposed(const DistributedMatrix<float>&, ProductKernel);
template DistributedMatrix<double> transposed(const DistributedMatrix<double>&, ProductKernel);

}  // namespace krylith
