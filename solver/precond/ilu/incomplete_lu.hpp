#pragma once

#include <memory>

#include "solver/matrix/distributed_matrix.hpp"
#include "solver/precond/preconditioner.hpp"

// Incomplete factors of each rank's subdomain, applied on the device as restricted additive Schwarz.
namespace krylith {

struct SchwarzSettings {
    int overlap = 0;
    int block_size = 1;            // the overlap takes whole blocks
    bool strong_diagonal = false;  // as given, with no matching
};

// Factorised on the device; with `whole_blocks`, fill is kept wherever a block has an entry.
std::unique_ptr<Preconditioner<double>> make_ilu0(const DistributedMatrix<double>& A, SchwarzSettings schwarz,
                                                  bool whole_blocks);

// Factorised on the host, with at most `fill` times the entries of A.
std::unique_ptr<Preconditioner<double>> make_ilut(const DistributedMatrix<double>& A, SchwarzSettings schwarz,
                                                  double fill);

}  // namespace krylith
