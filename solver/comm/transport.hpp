#pragma once

#include <string>

#include "solver/comm/link.hpp"

// Choosing how GPU arrays travel between ranks. Functions that take a communicator are collective.
namespace krylith {

// Whether this MPI takes device pointers.
bool mpi_is_cuda_aware();

// Why these ranks cannot have it, as far as can be told without trying; empty if they may.
std::string why_unavailable(const Communicator& comm, Transport transport);

// These ranks with a link of their own, which has carried a real exchange. A named transport that cannot is
// a machine error. `automatic` keeps what `comm` has, or else takes the best that works.
Communicator connect(const Communicator& comm, const Device& device, Transport transport);

// Sends values round the ranks and sums them. Throws a machine error if they come wrong or not at all.
void try_exchange(const Communicator& comm, const Device& device);

// "none" on one rank.
const char* transport_name(const Communicator& comm, const Device& device);

}  // namespace krylith
