#include "solver/matrix/distributed_matrix.hpp"

#include <utility>

#include "kernels/portable/columns.hpp"

namespace krylith {

template <class T>
template <class Column>
DistributedMatrix<T> DistributedMatrix<T>::from_global(const Communicator& comm, const Device& device,
                                                       const Partition& rows, const Partition& columns,
                                                       Csr<T, Column> A, ProductKernel kernel) {
    const bool owns_all = columns.count() == columns.total();
    auto halo = std::make_shared<const HaloPlan>(
        comm, device, columns,
        owns_all ? std::vector<GlobalIndex>()
                 : halo_columns(device, A.view(), columns.first(), columns.end()));
    require_fits_one_rank(GlobalIndex{columns.count()} + halo->size(), columns.total(), "columns");

    const std::span<const Column> global = A.column;
    Csr<T> local{std::move(A.row_start), {}, std::move(A.value)};
    constexpr bool in_place = std::is_same_v<Column, Index>;
    if constexpr (in_place)
        local.column = std::move(A.column);
    else
        local.column = Array<Index>(device, global.size());
    if (!in_place || !owns_all)
        number_locally<Column>(device, global, columns.first(), columns.end(), halo->wanted_on_device,
                               local.column);
    return {comm, device, rows, columns, std::move(local), std::move(halo), kernel};
}

template <class T>
DistributedMatrix<T> DistributedMatrix<T>::sibling(const Partition& rows, const Partition& columns, Csr<T> A,
                                                   Index before, std::span<const GlobalIndex> outside) const {
    const Index after = before + columns.count();
    std::vector<GlobalIndex> used;
    if (!outside.empty()) {
        used = halo_columns(device_, A.view(), before, after);
        number_locally<Index>(device_, A.column, before, after, to_device(device_, used), A.column);
    }
    for (GlobalIndex& column : used) column = outside[column < before ? column : column - columns.count()];
    auto halo = std::make_shared<const HaloPlan>(comm_, device_, columns, std::move(used));
    return {comm_, device_, rows, columns, std::move(A), std::move(halo), ProductKernel::own};
}

template <class T>
DistributedMatrix<T>::DistributedMatrix(const Communicator& comm, const Device& device, Partition rows,
                                        Partition columns, Csr<T> local, std::shared_ptr<const HaloPlan> halo,
                                        ProductKernel kernel)
    : comm_(comm),
      device_(device),
      rows_(std::move(rows)),
      columns_(std::move(columns)),
      local_(std::move(local)),
      halo_(std::move(halo)),
      exchange_(comm, device, halo_),
      product_(device, local_.view(), columns_.count(), halo_->size(), kernel),
      total_entries_(comm.sum<GlobalIndex>(local_.entries())) {}

template <class T>
void DistributedMatrix<T>::multiply(const ProductTerms<T>& terms) {
    exchange_.start(std::span(terms.x, columns_.count()));
    product_.interior(terms);
    product_.boundary(terms, exchange_.finish());
}

template <class T>
void DistributedMatrix<T>::multiply_all(MultiVector<const T> x, MultiVector<T> y, T scale,
                                        MultiVector<const T> add, const T* weight) {
    if (x.count() == 0) return;
    const MultiProductTerms<T> terms{x, y, scale, add, weight};
    exchange_.start(x);
    product_.interior_all(terms);
    product_.boundary_all(terms, exchange_.finish());
}

template <class T>
SplitVector<T> DistributedMatrix<T>::with_halo(std::span<const T> x) {
    exchange_.start(x);
    return {x.data(), exchange_.finish(), columns_.count()};
}

template class DistributedMatrix<float>;
template class DistributedMatrix<double>;
template auto DistributedMatrix<float>::from_global(const Communicator&, const Device&, const Partition&,
                                                    const Partition&, Csr<float, Index>, ProductKernel)
    -> DistributedMatrix;
template auto DistributedMatrix<float>::from_global(const Communicator&, const Device&, const Partition&,
                                                    const Partition&, Csr<float, GlobalIndex>, ProductKernel)
    -> DistributedMatrix;
template auto DistributedMatrix<double>::from_global(const Communicator&, const Device&, const Partition&,
                                                     const Partition&, Csr<double, Index>, ProductKernel)
    -> DistributedMatrix;
template auto DistributedMatrix<double>::from_global(const Communicator&, const Device&, const Partition&,
                                                     const Partition&, Csr<double, GlobalIndex>,
                                                     ProductKernel) -> DistributedMatrix;

}  // namespace krylith
