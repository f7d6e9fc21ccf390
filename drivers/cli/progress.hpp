#pragma once

#include <chrono>
#include <ostream>
#include <string>

#include <krylith/result.hpp>

namespace krylith::cli {

// One line that is rewritten a few times a second, and wiped at the end.
class ProgressLine {
public:
    // Shows nothing unless forced, or `err` is the standard error and that is a terminal. The standard
    // output cannot tell: mpirun makes it a pseudo-terminal even when its own goes to a file.
    ProgressLine(std::ostream& err, bool forced);
    ~ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;

    void show(int column, int columns, const Progress& progress);
    // Work that is not the iteration, with the time that it has taken. A long factorisation is
    // announced even where the line is not shown.
    void show_stage(const char* stage);

private:
    void write(const std::string& line);

    std::ostream& err_;
    bool visible_;
    std::chrono::steady_clock::time_point next_, stage_began_;
    const char* stage_ = nullptr;
    std::size_t width_ = 0;
};

}  // namespace krylith::cli
