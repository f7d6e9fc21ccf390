#pragma once

#include <string>

#include "kernels/device.hpp"
#include "solver/core/field.hpp"
#include "solver/core/settings.hpp"
#include "solver/matrix/system.hpp"

// What can be told of a solve before it starts.
namespace krylith {

template <class T>
class DistributedMatrix;

// Throws a machine error if this rank's rows and the solver's vectors will not fit. Collective.
void require_memory(const Communicator& comm, const Device& device, GlobalIndex rows, GlobalIndex entries,
                    const Settings& options);

// What a solve with these options would find and start with.
struct Forecast {
    std::string deficiency;  // why the matrix is structurally singular; empty if it is not
    bool needs_matching = false;
    std::string preconditioner, reason;
    Method method = Method::gmres;
    std::vector<Field> fields;
    GlobalIndex independent_rows = 0;  // as in GraphShape
};
Forecast forecast(const Communicator& comm, const Device& device, const RowBlock& A, const Settings& options);

// What a GPU should have free to be chosen for these rows: a guess that includes the preconditioner.
double gpu_bytes_wanted(GlobalIndex rows, GlobalIndex entries, const Settings& options);

// How many more right-hand sides, up to `wanted`, there is memory to solve at the same time. Collective.
int spare_lanes(const DistributedMatrix<double>& A, int restart, const Options& options, int wanted);

// The device memory that a solve needs, summed over ranks, with the preconditioner left out.
double bytes_for_solve(bool on_gpu, GlobalIndex rows, GlobalIndex entries, const Settings& options);

}  // namespace krylith
