#include "drivers/batch/plan.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "drivers/batch/job.hpp"
#include "drivers/cli/outputs.hpp"
#include "drivers/cli/solve.hpp"
#include "io/descriptor.hpp"
#include "solver/errors.hpp"

namespace krylith::batch {
namespace {

namespace fs = std::filesystem;

// One byte past the limit at most, which is enough to refuse it.
std::string read_list(const std::string& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw input_error("{}: cannot be read: {}", path, error.message());
    if (!fs::is_regular_file(status))
        throw input_error("{}: a job list must be a file, not a folder, pipe or device", path);
    std::ifstream file(path, std::ios::binary);
    std::string bytes(std::min<std::uintmax_t>(fs::file_size(path), most_list_bytes + 1), '\0');
    if (!file.read(bytes.data(), std::ssize(bytes)))
        throw input_error("{}: cannot be read: {}", path, io::system_cause());
    return bytes;
}

struct Use {
    Job* job = nullptr;  // none for the batch's own files
    std::string name;
    const char* what = "";
    bool written = false;
    bool linked = false;  // The file is not the one named, but one that it draws on.

    std::string text() const {
        return fmt::format("{}{}{}, {}", linked ? "one that is linked from " : "", what,
                           job != nullptr ? fmt::format(" of line {}", job->line) : "", name);
    }
};

// Who uses each file, by whatever path or link.
class Uses {
public:
    void add(Use use, std::optional<io::Role> role = {}) {
        const std::string path = io::path_of(use.name);
        std::error_code ignored;
        // A device such as /dev/null holds nothing to lose.
        if (path.empty() || fs::is_other(path, ignored)) return;
        by_file_[cli::file_identity(path)].push_back(use);
        if (use.written) return;
        const auto [links, is_new] = links_of_.try_emplace({use.name, role});
        if (is_new) links->second = io::files_linked_from(use.name, role);
        use.linked = true;
        for (const io::LinkedFile& file : links->second)
            by_file_[cli::file_identity(file.path)].push_back(use);
    }

    // Of two jobs that write one file neither runs, so the order does not matter. A job's clashes with
    // itself are for `solve` to find.
    void refuse_clashes() const {
        for (const auto& [file, uses] : by_file_)
            for (const Use& output : uses) {
                if (!output.written) continue;
                const auto other = std::ranges::find_if(uses, [&](const Use& use) {
                    return &use != &output && (output.job == nullptr || use.job != output.job);
                });
                if (other == uses.end()) continue;
                const std::string fault = fmt::format("{} {} is the same file as {}; choose another name",
                                                      output.what, output.name, other->text());
                if (output.job == nullptr) throw input_error("{}", fault);
                output.job->fault = fault;
            }
    }

private:
    std::map<std::string, std::vector<Use>> by_file_;
    // Many jobs may share an input.
    std::map<std::pair<std::string, std::optional<io::Role>>, std::vector<io::LinkedFile>> links_of_;
};

// Once the line is mended, any of its words may turn out to be an input.
void add_every_word(Uses& uses, const cli::BatchRequest& batch, Job& job) {
    for (const std::string& word : job.words) {
        const std::string name = word.substr(word.starts_with('-') ? word.find('=') + 1 : 0);
        if (!name.starts_with('-')) uses.add({&job, path_in_list(batch, name), "a file"});
    }
}

// What decides a reference's content, and where it goes.
using Recipe = std::array<std::string, 5>;

Recipe recipe_of(const cli::SolveRequest& request) {
    const auto normal = [](const std::string& name) { return fs::path(name).lexically_normal().string(); };
    return {normal(request.reference), normal(request.matrix.name()), normal(request.rhs),
            std::to_string(static_cast<int>(request.matrix.layout)),
            std::to_string(static_cast<int>(request.options.transpose))};
}

}  // namespace

std::vector<Job> plan_jobs(const cli::BatchRequest& batch) {
    std::vector<Job> jobs = parse_job_list(batch.jobs, read_list(batch.jobs));
    Uses uses;
    uses.add({nullptr, batch.jobs, "the job list"});
    uses.add({nullptr, batch.junit, "the JUnit file", true});
    uses.add({nullptr, batch.state_path(), "the state file", true});
    std::set<Recipe> recipes;
    std::set<int> lines_left_out;
    for (Job& job : jobs) {
        cli::SolveRequest request;
        try {
            if (job.fault.empty()) request = request_of(batch, job.words);
        } catch (const Error& error) {
            job.fault = error.what();
        }
        if (!job.fault.empty()) {
            add_every_word(uses, batch, job);
            continue;
        }
        const bool makes_reference =
            batch.make_references && !request.reference.empty() && recipes.insert(recipe_of(request)).second;
        if (batch.make_references && !makes_reference) lines_left_out.insert(job.line);
        for (const cli::FileArgument& file : cli::files_of(request)) {
            const bool remade = batch.make_references && file.name == &request.reference;
            if (remade && !makes_reference) continue;
            uses.add({&job, *file.name, file.what, batch.make_references ? remade : file.written}, file.role);
        }
    }
    uses.refuse_clashes();
    std::erase_if(jobs, [&](const Job& job) { return lines_left_out.contains(job.line); });
    if (jobs.empty()) throw input_error("{}: no job has a --reference to make", batch.jobs);
    return jobs;
}

}  // namespace krylith::batch
