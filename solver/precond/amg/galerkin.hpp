#pragma once

#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

inline constexpr const char* building_multigrid = "building multigrid";

// The way between a level and the next coarser one.
template <class T>
struct Transfer {
    DistributedMatrix<T> P, R;             // R is P's transpose
    Array<Index> ap_offsets, rap_offsets;  // the symbolic part of the Galerkin product, on a GPU
};

// R A P. With nodes of `size` unknowns that would fill every block, so what acts within a node, such as
// reactions, is lumped onto the coarse nodes' own blocks instead. Collective.
template <class T>
DistributedMatrix<T> coarse_matrix(const DistributedMatrix<T>& A, Transfer<T>& transfer, int size);

}  // namespace krylith
