#pragma once

#include <span>
#include <vector>

#include "solver/matrix/distributed_matrix.hpp"
#include "solver/matrix/host_matrix.hpp"
#include "solver/matrix/system.hpp"

// Matrices and vectors between device and host, and between ranks. Those with ranks are collective.
namespace krylith {

template <class T>
HostMatrix to_host_matrix(const Device& device, CsrView<T> A);
HostMatrix to_host_matrix(const Device& device, WholeView A);
Csr<double> to_device_matrix(const Device& device, const HostMatrix& A);

RowBlock to_row_block(const DistributedMatrix<double>& A);

// The whole of a square matrix on the root, and no rows elsewhere. It must fit one rank's indices.
template <class T>
HostMatrix gather_matrix(const DistributedMatrix<T>& A);

// The rows with these global numbers, which rise, wherever they are owned.
template <class T>
RowBlock fetch_rows(const DistributedMatrix<T>& A, std::vector<GlobalIndex> wanted);

// One value for each of A's local columns: x, then its halo.
Array<double> extended(DistributedMatrix<double>& A, std::span<const double> x);

// This rank's share of values that the root holds.
template <class T>
std::vector<T> scatter(const Communicator& comm, const std::vector<T>& on_root, const Partition& partition) {
    return comm.exchange<T>(on_root, all_on_root(comm, partition.total()).overlaps(partition)).values;
}

}  // namespace krylith
