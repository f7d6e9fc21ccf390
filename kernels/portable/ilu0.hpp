#pragma once

#include "kernels/triangular.hpp"

namespace krylith {

// The textbook ILU(0) of a square matrix with sorted rows. A pivot that shrinks below `least_pivot` times
// its row's diagonal entry is replaced by the entry's size.
template <class T>
TriangularFactors<T> factor_ilu0(const Device& device, CsrView<double> A, double least_pivot);

// A with explicit zeros that fill each block that it touches. ILU(0) of this is block ILU(0).
Csr<double> pad_to_blocks(const Device& device, CsrView<double> A, int block_size);

}  // namespace krylith
