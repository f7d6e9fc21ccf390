#include "drivers/cli/progress.hpp"

#include <algorithm>
#include <iostream>
#include <string>

#include <fmt/core.h>
#include <unistd.h>

namespace krylith::cli {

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
