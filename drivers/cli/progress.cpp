#include "drivers/cli/progress.hpp"

#include <algorithm>
#include <iostream>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "solver/stages.hpp"

namespace krylith::cli {

ProgressLine::ProgressLine(std::ostream& err, bool forced)
    : err_(err), visible_(forced || (&err == &std::cerr && isatty(STDERR_FILENO) != 0)) {}

ProgressLine::~ProgressLine() {
    if (width_ > 0) err_ << '\r' << std::string(width_, ' ') << '\r' << std::flush;
}

void ProgressLine::show(int column, int columns, const Progress& progress) {
    if (!visible_) return;
    const auto now = std::chrono::steady_clock::now();
    if (now < next_ && stage_ == nullptr) return;
    stage_ = nullptr;
    write(fmt::format("{}iteration {}, relative residual {:.2e}",
                      columns > 1 ? fmt::format("right-hand side {} of {}, ", column + 1, columns) : "",
                      progress.iteration, progress.relative_residual));
}

void ProgressLine::show_stage(const char* stage) {
    if (!visible_) {
        if (std::exchange(stage_, stage) != stage && std::string_view(stage) == long_factorisation)
            err_ << "krylith: " << stage << '\n' << std::flush;
        return;
    }
    const auto now = std::chrono::steady_clock::now();
    if (stage == stage_ && now < next_) return;
    if (std::exchange(stage_, stage) != stage) stage_began_ = now;
    const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(now - stage_began_).count();
    write(seconds > 0 ? fmt::format("{}, {} s", stage, seconds) : stage);
}

void ProgressLine::write(const std::string& line) {
    next_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
    width_ = std::max(width_, line.size());
    err_ << fmt::format("\r{:<{}}", line, width_) << std::flush;
}

}  // namespace krylith::cli
