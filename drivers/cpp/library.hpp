#pragma once

#include <krylith/krylith.hpp>

#include "solver/comm/communicator.hpp"

namespace krylith {

// A duplicate of the caller's, or one that makes no MPI calls for MPI_COMM_NULL.
Communicator communicator_for(MPI_Comm comm);

}  // namespace krylith
