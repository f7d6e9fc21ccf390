#pragma once

#include <ostream>
#include <span>
#include <string>

#include "drivers/batch/job_list.hpp"
#include "drivers/batch/verdict.hpp"

// A batch's results, for people and for CI servers.
namespace krylith::batch {

struct Entry {
    Job job;
    Verdict verdict;
    bool from_earlier_run = false;
};

std::string progress_line(const Entry& entry, std::size_t ended, std::size_t total);
// Every job, then the reason for each failure, then the totals.
void print_table(std::ostream& out, const std::string& list, std::span<const Entry> entries);
std::string to_junit(const std::string& list, std::span<const Entry> entries);

}  // namespace krylith::batch
