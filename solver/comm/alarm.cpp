#include "solver/comm/alarm.hpp"

#include <vector>

namespace krylith {
namespace {

int size_of(MPI_Comm comm) {
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

// Nothing waits for these; clear_alarm() sees that they arrive.
void tell_every_rank(MPI_Comm comm, MessageTag tag) {
    std::vector<MPI_Request> requests(size_of(comm));
    for (int rank = 0; rank < std::ssize(requests); ++rank) {
        MPI_Isend(nullptr, 0, MPI_BYTE, rank, tag, comm, &requests[rank]);
        MPI_Request_free(&requests[rank]);
    }
}

}  // namespace

void raise_alarm(MPI_Comm comm) { tell_every_rank(comm, alarm_tag); }

bool alarm_is_raised(MPI_Comm comm) {
    int raised = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, alarm_tag, comm, &raised, MPI_STATUS_IGNORE);
    return raised != 0;
}

// One rank's messages arrive in order, so its last one shows that there are no more.
void clear_alarm(MPI_Comm comm) {
    tell_every_rank(comm, last_tag);
    std::vector<char> discarded;
    for (int rank = 0; rank < size_of(comm); ++rank) {
        MPI_Status message{};
        do {
            int bytes = 0;
            MPI_Probe(rank, MPI_ANY_TAG, comm, &message);
            MPI_Get_count(&message, MPI_BYTE, &bytes);
            discarded.resize(bytes);
            MPI_Recv(discarded.data(), bytes, MPI_BYTE, rank, message.MPI_TAG, comm, MPI_STATUS_IGNORE);
        } while (message.MPI_TAG != last_tag);
    }
}

void wait_or_hear_alarm(const Communicator& comm, std::span<MPI_Request> requests, std::size_t receives) {
    constexpr int tests_between_looks = 1024;
    const auto count = static_cast<int>(requests.size());
    do {
        for (int tests = 0, arrived = 0; tests < tests_between_looks; ++tests) {
            MPI_Testall(count, requests.data(), &arrived, MPI_STATUSES_IGNORE);
            if (arrived != 0) return;
        }
    } while (!alarm_is_raised(comm.handle()));

    for (MPI_Request& receive : requests.first(receives)) MPI_Cancel(&receive);
    MPI_Waitall(static_cast<int>(receives), requests.data(), MPI_STATUSES_IGNORE);
    try {
        comm.agree();  // which the rank that raised the alarm is waiting in
    } catch (...) {
        // A send cannot be withdrawn, but by now its rank is discarding it.
        MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
        throw;
    }
}

}  // namespace krylith
