#pragma once

#include <vector>

#include "kernels/csr.hpp"

namespace krylith {

// For each column of an equilibrated matrix on the host, a row of its own with a nonzero there. It keeps what
// it can of the diagonal and prefers large entries, in a small part of the time that the best matching takes.
// Empty if the matrix is structurally singular, or if the searches prove long.
std::vector<Index> find_transversal(CsrView<double> A);

}  // namespace krylith
