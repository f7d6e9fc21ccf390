#pragma once

#include <string>

#include "solver/comm/cuda_aware.hpp"
#include "solver/comm/link.hpp"

// Choosing how GPU arrays travel between ranks. Functions that take a communicator are collective.
namespace krylith {

// Why these ranks cannot have it, as far as can be told without trying; empty if they may.
std::string why_unavailable(const Communicator& comm, Transport transport);

// These ranks with a link of their own, which has carried a real exchange. A named transport that cannot is
// a machine error. `automatic` keeps what `comm` has, or else takes the best that works. A trial is not
// repeated.
Communicator connect(const Communicator& comm, const Device& device, Transport transport);

// Starts NCCL on all ranks or on none, within KRYLITH_NCCL_TIMEOUT.
std::shared_ptr<Nccl> start_nccl(const Communicator& comm, const Device& device);

// Sends values round the ranks and sums them. Throws if they come wrong or not at all.
void try_exchange(const Communicator& comm, const Device& device);

// "none" on one rank.
const char* transport_name(const Communicator& comm, const Device& device);

}  // namespace krylith
