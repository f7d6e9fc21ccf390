#pragma once

#include <vector>

#include "drivers/batch/job_list.hpp"
#include "drivers/cli/commands.hpp"

namespace krylith::batch {

// Reads the list, and gives a fault to each job with bad arguments, or with an output that is also the
// list or a file of another job. Throws an input error if the list is bad, or if the batch's own outputs
// are such files. With --make-references, only the first job for each reference is kept.
std::vector<Job> plan_jobs(const cli::BatchRequest& batch);

}  // namespace krylith::batch
