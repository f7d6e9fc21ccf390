#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "solver/comm/communicator.hpp"

namespace krylith {

// Starts and ends MPI so that any thread may call it. That costs every message a lock.
class ThreadedMpiSession {
public:
    ThreadedMpiSession(int& argc, char**& argv);
    ~ThreadedMpiSession();
    ThreadedMpiSession(const ThreadedMpiSession&) = delete;
    ThreadedMpiSession& operator=(const ThreadedMpiSession&) = delete;
};

bool mpi_is_threaded();

// Short texts between ranks that are not in step. One sender's arrive in order.
class Mailbox {
public:
    struct Letter {
        int from = 0;
        std::string text;
    };

    explicit Mailbox(const Communicator& comm);  // collective

    // May wait until the letter is taken.
    void send(int to, std::string_view text) const;
    // Never waits for a letter. Only one thread of a rank may call it.
    std::optional<Letter> take() const;

private:
    Communicator comm_;
};

}  // namespace krylith
