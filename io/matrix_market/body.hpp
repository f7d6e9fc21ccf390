#pragma once

#include "io/assembly.hpp"
#include "io/matrix_market/header.hpp"

namespace krylith::io {

// One rank's consecutive part of a file, with symmetric storage mirrored.
struct MatrixMarketBody {
    Entries matrix;
    Entries rhs, solution;  // that AMGX appends
};

// Throws at the file's first bad line. Fills in the length of a vector that has no banner. Collective.
MatrixMarketBody read_matrix_market_body(const Communicator& comm, MatrixMarketHeader& header, int threads);

}  // namespace krylith::io
