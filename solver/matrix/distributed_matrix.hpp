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
                                         const Partition& rows, const Partition& columns, Csr<T, Column> A,
                                         ProductKernel kernel = ProductKernel::fastest);

    // These make a matrix on the same ranks and device, by default for our own kernel. Collective.
    template <class Column>
    DistributedMatrix sibling(const Partition& rows, const Partition& columns, Csr<T, Column> global) const {
        return from_global(comm_, device_, rows, columns, std::move(global), ProductKernel::own);
    }
    // For columns numbered in global order: `before` of those listed as `outside`, the rank's own, the rest.
    DistributedMatrix sibling(const Partition& rows, const Partition& columns, Csr<T> A, Index before,
                              std::span<const GlobalIndex> outside) const;
    template <class U>
    DistributedMatrix<U> with_same_halo(Csr<U> local, ProductKernel kernel = ProductKernel::own) const {
        return {comm_, device_, rows_, columns_, std::move(local), halo_, kernel};
    }
    // Shares the pattern.
    template <class U>
    DistributedMatrix<U> with_values(Array<U> values, ProductKernel kernel = ProductKernel::own) const {
        auto same =
            with_same_halo<U>({local_.row_start.shared(), local_.column.shared(), std::move(values)}, kernel);
        same.product_.pack_like(product_);
        return same;
    }
    // For a matrix that will be multiplied many times.
    void pack() { product_.pack(); }
    // The same, if its values will not change.
    void freeze() { product_.freeze(); }

    // y = scale A x + add. The halo travels while the rows that do not need it are multiplied.
    void multiply(std::span<const T> x, std::span<T> y, T scale = 1, const T* add = nullptr) {
        multiply({x.data(), y.data(), scale, add});
    }
    void multiply(const ProductTerms<T>& terms);
    // The same for several vectors, in one pass over the matrix. Each gets the bits that it gets alone.
    void multiply_all(MultiVector<const T> x, MultiVector<T> y, T scale = 1, MultiVector<const T> add = {},
                      const T* weight = nullptr);
    // For up to `count` vectors at once. Does not communicate.
    void make_room(int count) {
        exchange_.make_room(count);
        if (count > 1) product_.prepare_for_several();
    }
    // x with its halo, valid until the next exchange.
    SplitVector<T> with_halo(std::span<const T> x);

    const Communicator& comm() const { return comm_; }
    const Device& device() const { return device_; }
    const Partition& rows() const { return rows_; }
    const Partition& columns() const { return columns_; }
    const HaloPlan& halo() const { return *halo_; }
    std::shared_ptr<const HaloPlan> shared_halo() const { return halo_; }
    CsrView<T> local() const { return local_.view(); }
    std::span<T> values() { return local_.value; }
    SplitNumbers column_numbers() const {
        return {columns_.first(), halo_->wanted_on_device.data(), columns_.count()};
    }
    GlobalIndex total_entries() const { return total_entries_; }
    bool uses_cusparse() const { return product_.uses_cusparse(); }  // on this rank

private:
    template <class>
    friend class DistributedMatrix;

    DistributedMatrix(const Communicator& comm, const Device& device, Partition rows, Partition columns,
                      Csr<T> local, std::shared_ptr<const HaloPlan> halo, ProductKernel kernel);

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
