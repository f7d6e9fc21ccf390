#pragma once

#include <span>

#include "solver/comm/communicator.hpp"

// A GPU can fail at any moment, while other ranks wait for its halo and so never come to the next agreement.
// Its rank sends them all an alarm, which they listen for while they wait.
namespace krylith {

enum MessageTag { halo_tag = 1, alarm_tag, last_tag };

void raise_alarm(MPI_Comm comm);
bool alarm_is_raised(MPI_Comm comm);
// Discards the alarms, and the halos that nobody is waiting for any more. Collective.
void clear_alarm(MPI_Comm comm);

// Waits for the requests, of which the receives come first. On an alarm it withdraws them, and throws the
// fault.
void wait_or_hear_alarm(const Communicator& comm, std::span<MPI_Request> requests, std::size_t receives);

}  // namespace krylith
