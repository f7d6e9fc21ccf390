#pragma once

#include "solver/matrix/host_matrix.hpp"

namespace krylith {

// The rows of the result are sorted even if those of A are not.
HostMatrix transposed(const HostMatrix& A);

// |A| + |A^T| without the diagonal: the undirected graph of A.
HostMatrix undirected_graph(const HostMatrix& A);

}  // namespace krylith
