#include "drivers/batch/job_list.hpp"

#include <cstdint>
#include <cstdlib>
#include <set>

#include <krylith/error.hpp>

#include "drivers/batch/printable.hpp"

namespace {

using namespace krylith::batch;

void require(bool holds) {
    if (!holds) std::abort();
}

// Empty if the list is refused.
std::vector<Job> jobs_in(std::string_view text) {
    try {
        return parse_job_list("jobs", text);
    } catch (const krylith::Error&) {
        return {};
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    const std::vector<Job> jobs = jobs_in(text);
    std::set<std::string> names;
    int line = 0;
    for (const Job& job : jobs) {
        require(job.line > line && names.insert(job.name).second && printable(job.name) == job.name);
        for (const std::string& word : job.words) require(word.find('\0') == std::string::npos);
        line = job.line;
    }

    // The same list with Windows line ends holds the same jobs.
    if (jobs.empty() || text.find_first_of("\r\xFE") != std::string_view::npos) return 0;
    std::string windows;
    for (const char c : text) windows += c == '\n' ? std::string("\r\n") : std::string(1, c);
    const std::vector<Job> same = jobs_in(windows);
    require(same.size() == jobs.size());
    for (std::size_t k = 0; k < jobs.size(); ++k)
        require(same[k].line == jobs[k].line && same[k].words == jobs[k].words);
    return 0;
}
