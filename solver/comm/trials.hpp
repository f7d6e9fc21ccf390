#pragma once

#include <optional>
#include <string>

#include "solver/comm/link.hpp"

// Starting NCCL takes seconds, so what a group of ranks has learnt of a transport is kept.
namespace krylith {

struct Trial {
    Transport transport = Transport::staged;
    int gpu = -1;            // this rank's
    std::string why_failed;  // empty if it passed
    std::shared_ptr<Nccl> nccl;
};

// What these ranks found on these GPUs, if it still holds on all of them. These two are collective.
std::optional<Trial> earlier_trial(const Communicator& comm, Transport transport, int gpu);
void remember(const Communicator& comm, const Trial& trial);

// For a solver that replaces the one connected by `old`, and so may have its NCCL even among threads.
Communicator taking_over_nccl(const Communicator& comm, const Communicator& old);

// After a fault, when these ranks may have queued different operations.
void give_up_nccl(const Communicator& comm);
inline constexpr const char* ended_after_fault = "NCCL was ended after a fault; set the matrix again";

}  // namespace krylith
