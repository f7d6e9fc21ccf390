#pragma once

#include "solver/matrix/distributed_matrix.hpp"

// Rows that go from one rank's device to another's, by the transport that halos take. The host sees only
// their lengths, since MPI needs the size of each message. They arrive with global columns. All collective.
namespace krylith {

// B's rows for the halo of a matrix whose columns are split as those rows are.
template <class T>
Csr<T, GlobalIndex> rows_from_owners(const DistributedMatrix<T>& B, const HaloPlan& halo);

// `transpose` is that of A's local rows. Its rows for the halo go to their owners. Returns, for each column
// that this rank owns, the entries that came for it, in order.
template <class T>
Csr<T, GlobalIndex> rows_to_owners(const DistributedMatrix<T>& A, CsrView<T> transpose);

}  // namespace krylith
