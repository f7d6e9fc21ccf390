#include "solver/precond/amg/galerkin.hpp"

#include <utility>

#include "kernels/portable/nodes.hpp"
#include "kernels/portable/rows.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/stages.hpp"

namespace krylith {

template <class T>
DistributedMatrix<T> coarse_matrix(const DistributedMatrix<T>& A, Transfer<T>& transfer, int size) {
    DistributedMatrix<T>&P = transfer.P, &R = transfer.R;
    const auto galerkin = [&](const DistributedMatrix<T>& fine) {
        run_stage(A.comm(), building_multigrid);
        return product(R, product(fine, P, transfer.ap_offsets, Order::any), transfer.rap_offsets);
    };
    if (size == 1) return galerkin(A);

    const Device& device = A.device();
    const std::size_t rows = A.rows().count(), coarse_rows = R.rows().count();
    const Array<T> weights = row_sums(device, P.local());
    SplitMatrix<T> split = split_off_blocks(device, A.local(), A.column_numbers(), size, weights.data());
    Array<T> blocks(device, coarse_rows * size);
    A.comm().agree();
    for (int c = 0; c < size; ++c)
        R.multiply({split.blocks.data() + c * rows, rows}, {blocks.data() + c * coarse_rows, coarse_rows});
    const DistributedMatrix<T> transport = galerkin(A.with_same_halo(std::move(split.transport)));
    return transport.with_same_halo(
        add_blocks(device, transport.local(), transport.column_numbers(), size, blocks.data()));
}

template DistributedMatrix<float> coarse_matrix(const DistributedMatrix<float>&, Transfer<float>&, int);
template DistributedMatrix<double> coarse_matrix(const DistributedMatrix<double>&, Transfer<double>&, int);

}  // namespace krylith
