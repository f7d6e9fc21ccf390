#include "solver/comm/mailbox.hpp"

namespace krylith {

ThreadedMpiSession::ThreadedMpiSession(int& argc, char**& argv) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
}

ThreadedMpiSession::~ThreadedMpiSession() { MPI_Finalize(); }

bool mpi_is_threaded() {
    int level = MPI_THREAD_SINGLE;
    MPI_Query_thread(&level);
    return level == MPI_THREAD_MULTIPLE;
}

Mailbox::Mailbox(const Communicator& comm) {
    comm.agree();
    comm_ = Communicator(comm.handle());
}

void Mailbox::send(int to, std::string_view text) const {
    MPI_Send(text.data(), static_cast<int>(text.size()), MPI_CHAR, to, 0, comm_.handle());
}

std::optional<Mailbox::Letter> Mailbox::take() const {
    int arrived = 0, length = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, comm_.handle(), &arrived, &status);
    if (arrived == 0) return {};
    MPI_Get_count(&status, MPI_CHAR, &length);
    Letter letter{status.MPI_SOURCE, std::string(length, '\0')};
    MPI_Recv(letter.text.data(), length, MPI_CHAR, letter.from, 0, comm_.handle(), MPI_STATUS_IGNORE);
    return letter;
}

}  // namespace krylith
