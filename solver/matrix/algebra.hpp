#pragma once

#include <vector>

#include "kernels/matrix_product.hpp"
#include "solver/matrix/distributed_matrix.hpp"

// Products and transposes of distributed matrices. The bits do not depend on the ranks. All collective;
// a product with too long a row is an input error.
namespace krylith {

// B's rows for each local column of a matrix with this halo. Columns are numbered in global order:
// `before` of other ranks, this rank's own, and then the other ranks' again.
template <class T>
class StackedRows {
public:
    StackedRows(const DistributedMatrix<T>& B, const HaloPlan& halo);

    CsrView<T> view() const { return B_.comm().size() == 1 ? B_.local() : rows_.view(); }
    Index before() const { return before_; }
    Index columns() const { return B_.columns().count() + static_cast<Index>(outside_.size()); }

    // From this rank's rows of a matrix whose columns are numbered as these are.
    DistributedMatrix<T> distribute(const Partition& rows, Csr<T> C) const;

private:
    const DistributedMatrix<T>& B_;
    std::vector<GlobalIndex> outside_;
    Index before_ = 0;
    Csr<T> rows_;
};

// `offsets` may keep the symbolic part: it starts empty, and serves again for the same patterns.
template <class T>
DistributedMatrix<T> product(const DistributedMatrix<T>& A, const DistributedMatrix<T>& B,
                             Array<Index>& offsets, Order order = Order::by_column);

// A long column becomes a long row, which only ProductKernel::fastest multiplies quickly on a GPU.
template <class T>
DistributedMatrix<T> transposed(const DistributedMatrix<T>& A, ProductKernel kernel = ProductKernel::own);

// P's transpose, unless a row of that is so long that it would slow every cycle, which is an input error.
template <class T>
DistributedMatrix<T> restriction_for(const DistributedMatrix<T>& P);

}  // namespace krylith
