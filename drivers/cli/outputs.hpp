#pragma once

#include "drivers/cli/commands.hpp"

// Refuses, before any work is done, an output that cannot be written or that would destroy data. Collective.
namespace krylith::cli {

void check_outputs(const Communicator& comm, SolveRequest request);
// For a request whose reference is to be made.
void check_reference_output(const Communicator& comm, SolveRequest request);

}  // namespace krylith::cli
