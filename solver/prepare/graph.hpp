#pragma once

#include "solver/matrix/host_matrix.hpp"

namespace krylith {

// Of a matrix on the host. The rows of the result are sorted even if those of A are not.
HostMatrix transposed(CsrView<double> A);
inline HostMatrix transposed(const HostMatrix& A) { return transposed(view_of(A)); }

// |A| + |A^T| without the diagonal: the undirected graph of A.
HostMatrix undirected_graph(const HostMatrix& A);

}  // namespace krylith
