#pragma once

#include <optional>
#include <string>

#include <krylith/krylith.hpp>

#include "kernels/device.hpp"
#include "kernels/types.hpp"
#include "solver/comm/communicator.hpp"
#include "solver/comm/placement.hpp"
#include "solver/core/settings.hpp"
#include "solver/errors.hpp"

// A caller's settings, checked and found to be the same on every rank. All of this is collective.
namespace krylith {

// A duplicate of the caller's, or one that makes no MPI calls for MPI_COMM_NULL.
Communicator communicator_for(MPI_Comm comm);

// Ranks that went different ways would wait for each other for ever.
template <class T>
void require_same(const Communicator& comm, const T& mine, const char* name) {
    if (comm.size() == 1) return;
    T roots = mine;
    comm.broadcast(roots);
    if (roots != mine)
        throw input_error("{} must be the same on every rank, but rank 0 has '{}' and rank {} has '{}'", name,
                          roots, comm.rank(), mine);
}

// KRYLITH_OPTIONS, and the options with that text laid over them.
std::string environment_options(const Communicator& comm);
Settings in_force(const Communicator& comm, Settings options, const std::string& from_environment);

ChosenDevice device_for(const Communicator& comm, const Layout& layout, const Options& options,
                        Demand demand);

void require_tolerance(const Communicator& comm, std::optional<double> tolerance, const char* name);

}  // namespace krylith
