#include "drivers/cli/progress.hpp"

#include <atomic>
#include <iostream>
#include <string>

#include <fmt/core.h>
#include <unistd.h>

namespace krylith::cli {
namespace {

using Clock = std::chrono::steady_clock;
constexpr Clock::time_point never = Clock::time_point::max();
std::atomic<Clock::time_point> signalled;
int live_traps = 0;

// A long factorisation cannot stop early, so a user who insists is obeyed. Launchers repeat a signal at once.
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

ProgressLine::ProgressLine(std::ostream& err, bool forced)
    : err_(err), visible_(forced || (&err == &std::cerr && isatty(STDERR_FILENO) != 0)) {}

ProgressLine::~ProgressLine() {
    if (width_ > 0) err_ << '\r' << std::string(width_, ' ') << '\r' << std::flush;
}

void ProgressLine::show(int column, int columns, const Progress& progress) {
    if (!visible_) return;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return;
    next_ = now + std::chrono::milliseconds(200);
    const std::string line =
        fmt::format("{}iteration {}, relative residual {:.2e}",
                    columns > 1 ? fmt::format("right-hand side {} of {}, ", column + 1, columns) : "",
                    progress.iteration, progress.relative_residual);
    width_ = std::max(width_, line.size());
    err_ << fmt::format("\r{:<{}}", line, width_) << std::flush;
}

}  // namespace krylith::cli
