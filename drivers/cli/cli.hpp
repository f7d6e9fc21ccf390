#pragma once

#include <ostream>
#include <span>
#include <string>

#include "solver/comm/communicator.hpp"

namespace krylith::cli {

// Runs a command line, given without the program's name, and returns the exit status, the same on
// every rank. Only the root writes to the streams. Collective.
int run(const Communicator& comm, std::span<const std::string> args, std::ostream& out, std::ostream& err);

// Whether the command line needs a ThreadedMpiSession. MPI must be started before it is parsed.
bool needs_threaded_mpi(std::span<const std::string> args);

}  // namespace krylith::cli
