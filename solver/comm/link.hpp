#pragma once

#include <memory>
#include <span>

#include <krylith/options.hpp>

#include "kernels/array.hpp"
#include "kernels/nccl.hpp"
#include "solver/comm/communicator.hpp"
#include "solver/comm/profile.hpp"

// What the iteration communicates through. Nothing here allocates.
namespace krylith {

// How the arrays of one solver's GPUs travel between ranks, and what that has cost.
struct Link {
    Transport transport = Transport::staged;
    std::shared_ptr<Nccl> nccl;
    bool on_gpus = false;
    Profile profile;
};

// Host arrays always go by MPI. GPU arrays are staged unless the ranks have been connected otherwise.
inline Transport transport_of(const Communicator& comm, const Device& device) {
    return !device.is_gpu()         ? Transport::mpi
           : comm.link() != nullptr ? comm.link()->transport
                                    : Transport::staged;
}

// Null unless one is running.
inline Profile* profile_of(const Communicator& comm) {
    return comm.link() != nullptr && comm.link()->profile.is_running() ? &comm.link()->profile : nullptr;
}

// Does `work` on the account of a phase.
template <class Work>
void in_phase(const Communicator& comm, Phase phase, const Work& work) {
    Profile* profile = profile_of(comm);
    const Phase before = profile != nullptr ? profile->enter(phase) : phase;
    work();
    if (profile != nullptr) profile->enter(before);
}

// Combines a few values of each rank, in place. The host waits, unless they are on a GPU under NCCL.
class Reduction {
public:
    enum Kind { sum, maximum };

    Reduction(Communicator comm, const Device& device, std::size_t most_values);

    void on_device(Kind kind, std::span<double> values);
    static void on_host(const Communicator& comm, Kind kind, std::span<double> values);

private:
    Communicator comm_;
    Device device_;
    Array<double> staging_;
};

}  // namespace krylith
