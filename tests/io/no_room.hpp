#pragma once

#include <csignal>

#include <sys/resource.h>

#include "tests/support/support.hpp"

namespace krylith::test {

// The error that `write` meets when no file may grow beyond `bytes`.
template <class Write>
Error error_with_room_for(rlim_t bytes, const Write& write) {
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{bytes, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    Error error = error_of(write);
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    return error;
}

}  // namespace krylith::test
