#pragma once

#include <array>
#include <csignal>

namespace krylith::cli {

// While a trap exists, SIGINT, SIGTERM and SIGUSR1 only make sprung() true. A further signal, over a second
// after the first, ends the process. Traps nest, and an inner one knows of an earlier signal.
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
