#pragma once

#include <array>
#include <csignal>

namespace krylith::cli {

// While one lives, SIGINT, SIGTERM and SIGUSR1 are only noted, unless one came over a second before. Traps
// nest, and an inner one knows of an earlier signal.
class SignalTrap {
public:
    SignalTrap();
    ~SignalTrap();
    SignalTrap(const SignalTrap&) = delete;
    SignalTrap& operator=(const SignalTrap&) = delete;

    bool sprung() const;

private:
    static constexpr std::array signals{SIGINT, SIGTERM, SIGUSR1};
    std::array<struct sigaction, signals.size()> replaced_{};
};

}  // namespace krylith::cli
