#pragma once

#include <string>
#include <vector>

#include "drivers/batch/verdict.hpp"

namespace krylith::batch {

// A file's name in a job as a path from here: relative to the list, and with / for \.
std::string path_in_list(const cli::BatchRequest& batch, std::string name);

// Reads a job's words as `solve` does. Throws an input error.
cli::SolveRequest request_of(const cli::BatchRequest& batch, const std::vector<std::string>& words);

// Runs a job on the context's ranks, printing nothing. A failure is a verdict too. Collective.
Verdict run_job(const cli::Context& context, const cli::BatchRequest& batch,
                const std::vector<std::string>& words);

}  // namespace krylith::batch
