#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <krylith/error.hpp>

#include "drivers/cli/commands.hpp"

namespace krylith::batch {

// How a job ended. The texts are printable.
struct Verdict {
    std::string status = "not_run";
    int exit_status = cli::exit_not_solved;
    std::optional<int> iterations;
    std::optional<double> relative_residual;
    double seconds = 0;
    std::string message;
    std::vector<std::string> warnings;

    bool was_stopped() const { return status == "not_run" || status == "interrupted"; }
    bool is_error() const { return exit_status >= cli::exit_bad_input; }
    // The cause of an error, such as a missing file or a full disk, may be gone by the next run.
    bool is_final() const { return !was_stopped() && !is_error(); }
};

Verdict verdict_of(const Error& error);

// A line of the state file: that a job is starting or, with a verdict, how it ended.
struct Record {
    std::string job;
    std::optional<Verdict> verdict;
};
std::string to_line(const Record& record);
// Nothing if the line is damaged.
std::optional<Record> record_from(std::string_view line);

}  // namespace krylith::batch
