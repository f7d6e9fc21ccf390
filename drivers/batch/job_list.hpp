#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// The text of a job list, as docs/job-lists.md describes it. Touches no file.
namespace krylith::batch {

inline constexpr int job_list_format = 1;
inline constexpr std::size_t most_list_bytes = 32'000'000, most_line_bytes = 16'000, most_jobs = 100'000;

struct Job {
    int line = 0;  // from 1
    // The words, printable, and with " #2" for a repeat. No other job of the list has it, and comments,
    // spacing and the line's place do not change it.
    std::string name;
    std::vector<std::string> words;  // the arguments of `solve`
    std::string fault;               // why the job cannot run, if it cannot
};

// A bad line gives a job with a fault. Throws an input error, naming `path`, if the whole list is bad.
std::vector<Job> parse_job_list(const std::string& path, std::string_view bytes);

}  // namespace krylith::batch
