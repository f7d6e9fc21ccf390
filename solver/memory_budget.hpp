#pragma once

#include "kernels/device.hpp"
#include "kernels/types.hpp"
#include "solver/comm/communicator.hpp"
#include "solver/core/settings.hpp"

// The memory that a solve will take, reckoned before any of it is allocated.
namespace krylith {

template <class T>
class DistributedMatrix;

// Throws a machine error if this rank's rows and the solver's vectors will not fit. Collective.
void require_memory(const Communicator& comm, const Device& device, GlobalIndex rows, GlobalIndex entries,
                    const Settings& options);

// What a GPU should have free to be chosen for these rows: a guess that includes the preconditioner.
double gpu_bytes_wanted(GlobalIndex rows, GlobalIndex entries, const Settings& options);

// How many more right-hand sides, up to `wanted`, there is memory to solve at the same time. Collective.
int spare_lanes(const DistributedMatrix<double>& A, int restart, const Options& options, int wanted);

// The device memory that a solve needs for these rows, with the preconditioner left out.
double bytes_for_solve(bool on_gpu, GlobalIndex rows, GlobalIndex entries, const Settings& options);

}  // namespace krylith
