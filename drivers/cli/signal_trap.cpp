#include "drivers/cli/signal_trap.hpp"

#include <atomic>
#include <chrono>

namespace krylith::cli {
namespace {

using Clock = std::chrono::steady_clock;
constexpr Clock::time_point never = Clock::time_point::max();
std::atomic<Clock::time_point> signalled;
int live_traps = 0;

// Reading and validating cannot stop early, so a user who insists is obeyed. Launchers repeat a signal at
// once.
void note_signal(int number) {
    const Clock::time_point now = Clock::now(), first = signalled;
    if (first == never) {
        signalled = now;
    } else if (now - first > std::chrono::seconds(1)) {
        std::signal(number, SIG_DFL);
        std::raise(number);
    }
}

}  // namespace

SignalTrap::SignalTrap() {
    if (live_traps++ == 0) signalled = never;
    struct sigaction note {};
    note.sa_handler = note_signal;
    note.sa_flags = SA_RESTART;
    for (std::size_t k = 0; k < signals.size(); ++k) sigaction(signals[k], &note, &replaced_[k]);
}

SignalTrap::~SignalTrap() {
    for (std::size_t k = 0; k < signals.size(); ++k) sigaction(signals[k], &replaced_[k], nullptr);
    --live_traps;
}

bool SignalTrap::sprung() const { return signalled.load() != never; }

}  // namespace krylith::cli
