#pragma once

#include <string>

#include "drivers/cli/commands.hpp"

// Refuses, before any work is done, an output that cannot be written or that would destroy data.
namespace krylith::cli {

// Equal for all paths and links that lead to one file, whether or not it exists yet.
std::string file_identity(const std::string& path);

// Collective.
void check_outputs(const Communicator& comm, SolveRequest request);
void check_outputs(const Communicator& comm, const ConvertRequest& request);
// For a request whose reference is to be made.
void check_reference_output(const Communicator& comm, SolveRequest request);
// The same, once b is read: only its shape tells a matrix from the solutions of several right-hand sides.
void require_only_solutions_in(const Communicator& comm, const std::string& reference, const Vectors& b);

}  // namespace krylith::cli
