#include "solver/matrix/halo_rows.hpp"

#include "kernels/portable/columns.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/transpose.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/matrix/system.hpp"

namespace krylith {
namespace {

using Messages = std::vector<HaloPlan::Message>;

Messages of_entries(const Messages& of_rows, std::span<const Index> row_start) {
    Messages messages;
    for (const auto& [rank, first, rows] : of_rows)
        if (const Index count = row_start[first + rows] - row_start[first]; count > 0)
            messages.push_back({rank, row_start[first] - row_start[0], count});
    return messages;
}

template <class T>
Array<T> exchanged(const Communicator& comm, const Device& device,
                   const std::shared_ptr<const HaloPlan>& plan, std::span<const T> sent) {
    HaloExchange<T> exchange(comm, device, plan);
    Array<T> received(device, plan->size());
    comm.agree();
    exchange.start(sent);
    exchange.finish(received);
    device.wait();  // before the exchange's buffers go
    return received;
}

// The rows lie message after message, and their offsets may start anywhere.
template <class T>
Csr<T, GlobalIndex> exchanged_rows(const DistributedMatrix<T>& whole, const Messages& receives,
                                   const Messages& sends, CsrView<T> rows, SplitNumbers numbers) {
    const Communicator& comm = whole.comm();
    const Device& device = whole.device();
    const std::vector<Index> sent_start =
        to_host(device, std::span(rows.row_start, rows.rows + std::size_t{1}));
    std::vector<std::int64_t> counts(comm.size());
    for (const HaloPlan::Message& message : sends) counts[message.rank] = message.count;
    const std::vector<Index> start =
        offsets_of(comm.exchange<Index>(lengths_of(sent_start), counts).values, whole.total_entries());

    const Index first = sent_start.front(), entries = sent_start.back() - first;
    const auto plan = std::make_shared<const HaloPlan>(
        of_entries(receives, start), of_entries(sends, sent_start), counting(device, entries));
    const Array<GlobalIndex> columns =
        number_globally(device, std::span(rows.column + first, entries), numbers);
    return {to_device(device, start), exchanged<GlobalIndex>(comm, device, plan, columns),
            exchanged<T>(comm, device, plan, std::span(rows.value + first, entries))};
}

}  // namespace

template <class T>
Csr<T, GlobalIndex> rows_from_owners(const DistributedMatrix<T>& B, const HaloPlan& halo) {
    const Csr<T> asked = take_rows(B.device(), B.local(), {}, halo.send_positions);
    return exchanged_rows(B, halo.receives, halo.sends, asked.view(), B.column_numbers());
}

template <class T>
Csr<T, GlobalIndex> rows_to_owners(const DistributedMatrix<T>& A, CsrView<T> transpose) {
    const Device& device = A.device();
    const HaloPlan& halo = A.halo();
    const Index owned = A.columns().count();
    transpose.row_start += owned;
    transpose.rows -= owned;
    const Csr<T, GlobalIndex> came = exchanged_rows(A, halo.sends, halo.receives, transpose,
                                                    {A.rows().first(), nullptr, A.rows().count()});

    // Several ranks may have sent a part of one row. Transposing the list of their places sorts the parts.
    const Csr<T> places{counting(device, came.rows() + 1), halo.send_positions.shared(),
                        zeros<T>(device, came.rows())};
    const Csr<T> parts = krylith::transpose(device, places.view(), owned);
    Csr<T, GlobalIndex> sorted = take_rows(device, came.view(), {}, parts.column);
    Array<Index> row_start(device, parts.row_start.size());
    gather<Index>(device, parts.row_start, sorted.row_start, row_start);
    sorted.row_start = std::move(row_start);
    return sorted;
}

template Csr<float, GlobalIndex> rows_from_owners(const DistributedMatrix<float>&, const HaloPlan&);
template Csr<double, GlobalIndex> rows_from_owners(const DistributedMatrix<double>&, const HaloPlan&);
template Csr<float, GlobalIndex> rows_to_owners(const DistributedMatrix<float>&, CsrView<float>);
template Csr<double, GlobalIndex> rows_to_owners(const DistributedMatrix<double>&, CsrView<double>);

}  // namespace krylith
