#include "solver/matrix/transfer.hpp"

#include <utility>

#include "kernels/portable/rows.hpp"

namespace krylith {
namespace {

template <class T>
GlobalIndex global_column(const DistributedMatrix<T>& A, Index local) {
    const Index owned = A.columns().count();
    return local < owned ? A.columns().first() + local : A.halo().wanted[local - owned];
}

}  // namespace

template <class T>
HostMatrix to_host_matrix(const Device& device, CsrView<T> A) {
    HostMatrix host{to_host(device, std::span(A.row_start, A.rows + std::size_t{1})),
                    to_host(device, std::span(A.column, A.entries))};
    std::vector<T> values = to_host(device, std::span(A.value, A.entries));
    if constexpr (std::is_same_v<T, double>)
        host.value = std::move(values);
    else
        host.value.assign(values.begin(), values.end());
    return host;
}

HostMatrix to_host_matrix(const Device& device, WholeView A) {
    HostMatrix host = to_host_matrix<double>(device, A);
    if (A.complex_value != nullptr)
        host.complex_value = to_host(device, std::span(A.complex_value, A.entries));
    return host;
}

Csr<double> to_device_matrix(const Device& device, const HostMatrix& A) {
    return {to_device(device, A.row_start), to_device(device, A.column), to_device(device, A.value)};
}

RowBlock to_row_block(const DistributedMatrix<double>& A) {
    HostMatrix mine = to_host_matrix(A.device(), A.local());
    std::vector<GlobalIndex> columns(mine.entries());
    for (Index p = 0; p < mine.entries(); ++p) columns[p] = global_column(A, mine.column[p]);
    return {A.rows(), A.columns().total(), std::move(mine.row_start), std::move(columns),
            std::move(mine.value)};
}

template <class T>
HostMatrix gather_matrix(const DistributedMatrix<T>& A) {
    const Communicator& comm = A.comm();
    HostMatrix mine = to_host_matrix(A.device(), A.local());
    if (comm.size() == 1) return mine;
    for (Index& column : mine.column) column = static_cast<Index>(global_column(A, column));
    return {offsets_of(comm.gather<Index>(lengths_of(mine.row_start)), A.total_entries()),
            comm.gather<Index>(mine.column), comm.gather<double>(mine.value)};
}

template <class T>
RowBlock fetch_rows(const DistributedMatrix<T>& A, std::vector<GlobalIndex> wanted) {
    const Communicator& comm = A.comm();
    const HaloPlan plan(comm, A.device(), A.rows(), std::move(wanted));
    const HostMatrix asked =
        to_host_matrix(A.device(), take_rows(A.device(), A.local(), {}, plan.send_positions).view());
    std::vector<std::int64_t> row_counts(comm.size()), entry_counts(comm.size());
    for (const auto& [rank, offset, count] : plan.sends) {
        row_counts[rank] = count;
        entry_counts[rank] = asked.row_start[offset + count] - asked.row_start[offset];
    }
    std::vector<GlobalIndex> columns(asked.entries());
    for (Index p = 0; p < asked.entries(); ++p) columns[p] = global_column(A, asked.column[p]);

    return {
        Partition::of_counts(comm, plan.size()), A.columns().total(),
        offsets_of(comm.exchange<Index>(lengths_of(asked.row_start), row_counts).values, A.total_entries()),
        comm.exchange<GlobalIndex>(columns, entry_counts).values,
        comm.exchange<double>(asked.value, entry_counts).values};
}

Array<double> extended(DistributedMatrix<double>& A, std::span<const double> x) {
    Array<double> both(A.device(), x.size() + A.halo().size());
    A.comm().agree();
    copy(A.device(), x, both);
    copy(A.device(), std::span(A.with_halo(x).halo, A.halo().size()),
         std::span<double>(both).subspan(x.size()));
    return both;
}

template HostMatrix to_host_matrix(const Device&, CsrView<double>);
template HostMatrix gather_matrix(const DistributedMatrix<float>&);
template HostMatrix gather_matrix(const DistributedMatrix<double>&);
template RowBlock fetch_rows(const DistributedMatrix<double>&, std::vector<GlobalIndex>);

}  // namespace krylith
