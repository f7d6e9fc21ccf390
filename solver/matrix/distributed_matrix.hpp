#pragma once

#include <memory>
#include <span>

#include "kernels/sparse_product.hpp"
#include "solver/comm/halo.hpp"

namespace krylith {

// A rank's rows on its device. Columns are numbered locally, those that the rank owns and then its
// halo, while each row's entries stay in global column order.
template <class T>
class DistributedMatrix {
public:
    // Takes rows whose columns are global and sorted. Collective.
    template <class Column>
    static DistributedMatrix from_global(const Communicator& comm, const Device& device,
                                         const Partition& rows, const Partition& columns, Csr<T, Column> A);

    // y = scale A x + add. The halo travels while the rows that do not need it are multiplied.
    void multiply(std::span<const T> x, std::span<T> y, T scale = 1, const T* add = nullptr);
    // x with its halo, valid until the next exchange.
    SplitVector<T> with_halo(std::span<const T> x);

    const Communicator& comm() const { return comm_; }
    const Device& device() const { return device_; }
    const Partition& rows() const { return rows_; }
    const Partition& columns() const { return columns_; }
    const HaloPlan& halo() const { return *halo_; }
    CsrView<T> local() const { return local_.view(); }
    GlobalIndex total_entries() const { return total_entries_; }

private:
    DistributedMatrix(const Communicator& comm, const Device& device, Partition rows, Partition columns,
                      Csr<T> local, std::shared_ptr<const HaloPlan> halo);

    Communicator comm_;
    Device device_;
    Partition rows_, columns_;
    Csr<T> local_;
    std::shared_ptr<const HaloPlan> halo_;
    HaloExchange<T> exchange_;
    SparseProduct<T> product_;
    GlobalIndex total_entries_;
};

}  // namespace krylith
