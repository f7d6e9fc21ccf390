#include "drivers/batch/job.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>

#include "drivers/batch/printable.hpp"
#include "drivers/cli/common.hpp"
#include "drivers/cli/solve.hpp"
#include "solver/errors.hpp"
#include "solver/stopwatch.hpp"

namespace krylith::batch {
namespace {

namespace fs = std::filesystem;

// C:/x is also the object /x of an HDF5 file named C, if there is one.
void require_no_drive(const cli::BatchRequest& batch, const std::string& name) {
    std::error_code ignored;
    if (name.size() > 2 && std::isalpha(static_cast<unsigned char>(name[0])) != 0 && name[1] == ':' &&
        (name[2] == '\\' || name[2] == '/') && !fs::exists(path_in_list(batch, name.substr(0, 1)), ignored))
        throw input_error("{} is on a Windows drive; give the path relative to the job list", name);
}

Verdict verdict_of(const cli::SolveRequest& request, const cli::SolveReport& report) {
    const cli::Outcome worst = report.worst();
    const Result& result = worst.result;
    Verdict verdict{.status = name_of(result.status),
                    .exit_status = worst.succeeded() ? cli::exit_success : cli::exit_not_solved,
                    .iterations = result.iterations};
    if (std::isfinite(result.relative_residual)) verdict.relative_residual = result.relative_residual;
    for (const std::string& warning : result.warnings) verdict.warnings.push_back(printable(warning));

    const auto say = [&](const std::string& text) {
        verdict.message += (verdict.message.empty() ? "" : "; ") + printable(text);
    };
    say(result.explanation);
    if (report.resumed_from_iteration > 0)
        say(fmt::format("resumed from iteration {}", report.resumed_from_iteration));
    if (verdict.was_stopped()) return verdict;
    if (const auto& check = worst.eigen_residual; check && !check->passed) {
        if (result.converged()) verdict.status = "failed_validation";
        say(fmt::format("Eigen's relative residual is {:.2e}", check->value));
    }
    if (const auto& check = worst.reference_difference; check && !check->passed) {
        if (result.converged()) verdict.status = "mismatch";
        say(cli::reference_text(request, *check));
        for (const cli::RowDifference& row : worst.worst_rows) say(cli::row_text(report, row));
    }
    if (worst.error) say(fmt::format("no right-hand side, so b = A x_true: error {:.2e}", *worst.error));
    return verdict;
}

Verdict attempt(const cli::Context& context, const cli::BatchRequest& batch,
                const std::vector<std::string>& words) {
    const cli::SolveRequest request = request_of(batch, words);
    if (!batch.make_references) return verdict_of(request, cli::solve(context, request));
    const double residual = cli::make_reference(context, request);
    return {.status = "written",
            .exit_status = cli::exit_success,
            .relative_residual = residual,
            .message = printable(request.reference)};
}

}  // namespace

std::string path_in_list(const cli::BatchRequest& batch, std::string name) {
    std::ranges::replace(name, '\\', '/');
    return fs::path(batch.jobs).parent_path() / name;
}

cli::SolveRequest request_of(const cli::BatchRequest& batch, const std::vector<std::string>& words) {
    std::vector<std::string> args{"solve"};
    args.insert(args.end(), words.begin(), words.end());
    cli::Request parsed = cli::parse_command_line(args);
    auto* request = std::get_if<cli::SolveRequest>(&parsed);
    if (request == nullptr) throw input_error("--help is not a job; run 'krylith solve --help' by itself");
    for (const cli::FileArgument& file : cli::files_of(*request)) {
        require_no_drive(batch, *file.name);
        *file.name = path_in_list(batch, *file.name);
    }
    return std::move(*request);
}

Verdict run_job(const cli::Context& context, const cli::BatchRequest& batch,
                const std::vector<std::string>& words) {
    std::ostream silent(nullptr);
    const cli::Context quiet{context.comm, silent, silent, context.share, context.told_to_stop};
    const Stopwatch watch;
    Verdict verdict;
    try {
        verdict = context.comm.collectively([&] { return attempt(quiet, batch, words); });
    } catch (const DeviceFault& fault) {
        verdict = batch::verdict_of(machine_error("{}", fault.what()));
    } catch (const Error& error) {
        verdict = batch::verdict_of(error);
        // Such a name is fine if the file has it too, so only a failure is blamed on it.
        if (std::ranges::any_of(words, [](const std::string& word) { return printable(word) != word; }))
            verdict.message +=
                "; the line has bytes that are not printable UTF-8, so check the list's encoding";
    }
    verdict.seconds = watch.seconds();
    return verdict;
}

}  // namespace krylith::batch
