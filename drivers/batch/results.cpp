#include "drivers/batch/results.hpp"

#include <filesystem>

#include "drivers/batch/printable.hpp"
#include "drivers/cli/common.hpp"
#include "solver/errors.hpp"

namespace krylith::batch {
namespace {

struct Totals {
    int passed = 0, failed = 0, errors = 0, unfinished = 0, from_earlier_run = 0;
    double seconds = 0;

    explicit Totals(std::span<const Entry> entries) {
        for (const auto& [job, verdict, earlier] : entries) {
            if (verdict.is_final())
                ++(verdict.exit_status == cli::exit_success ? passed : failed);
            else
                ++(verdict.is_error() ? errors : unfinished);
            from_earlier_run += earlier ? 1 : 0;
            seconds += verdict.seconds;
        }
    }
};

std::string iterations_text(const Verdict& verdict) {
    return verdict.iterations ? std::to_string(*verdict.iterations) : "-";
}

std::string residual_text(const Verdict& verdict) {
    return verdict.relative_residual ? fmt::format("{:.2e}", *verdict.relative_residual) : "-";
}

std::string xml(std::string_view bytes) {
    std::string text;
    for (const char c : printable(bytes)) switch (c) {
            case '&': text += "&amp;"; break;
            case '<': text += "&lt;"; break;
            case '>': text += "&gt;"; break;
            case '"': text += "&quot;"; break;
            default: text += c;
        }
    return text;
}

std::string test_case(const std::string& list, const std::string& suite, const Entry& entry) {
    const Verdict& verdict = entry.verdict;
    const std::string status = xml(verdict.status), message = xml(verdict.message);
    const std::string place = fmt::format("{}:{}", xml(list), entry.job.line);
    std::string text = fmt::format("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3f}\">\n", suite,
                                   xml(entry.job.name), verdict.seconds);
    if (verdict.was_stopped())
        text += fmt::format("      <skipped message=\"{}\"/>\n", status);
    else if (verdict.exit_status != cli::exit_success)
        text += fmt::format("      <{0} type=\"{1}\" message=\"{2}\">{3}: {2}</{0}>\n",
                            verdict.is_error() ? "error" : "failure", status, message, place);
    text += fmt::format("      <system-out>{}: {}; iterations {}; relative residual {}", place, status,
                        iterations_text(verdict), residual_text(verdict));
    if (verdict.exit_status == cli::exit_success && !message.empty()) text += "\n" + message;
    for (const std::string& warning : verdict.warnings) text += "\nwarning: " + xml(warning);
    return text + "</system-out>\n    </testcase>\n";
}

}  // namespace

std::string progress_line(const Entry& entry, std::size_t ended, std::size_t total) {
    const Verdict& verdict = entry.verdict;
    return fmt::format("[{:>{}}/{}] {:<14} {:>8.3f} s  line {}: {}{}\n", ended, std::to_string(total).size(),
                       total, verdict.status, verdict.seconds, entry.job.line, entry.job.name,
                       verdict.message.empty() ? "" : "  (" + verdict.message + ")");
}

void print_table(std::ostream& out, const std::string& list, std::span<const Entry> entries) {
    const auto print = [&out](const auto&... cells) {
        out << fmt::format("{:>6}  {:<17} {:>4} {:>10} {:>9} {:>9}  {}\n", cells...);
    };
    out << '\n';
    print("line", "status", "exit", "iterations", "residual", "seconds", "job");
    std::string reasons;
    for (const auto& [job, verdict, earlier] : entries) {
        print(job.line, verdict.status, verdict.exit_status, iterations_text(verdict), residual_text(verdict),
              fmt::format("{:.3f}", verdict.seconds), job.name);
        if (verdict.exit_status != cli::exit_success && !verdict.was_stopped())
            reasons +=
                fmt::format("{}:{}: {}: {}\n", printable(list), job.line, verdict.status, verdict.message);
    }
    if (!reasons.empty()) out << '\n' << reasons;

    const Totals totals(entries);
    out << fmt::format("\n{}: {} passed, {} failed, {}", cli::counted(std::ssize(entries), "job"),
                       totals.passed, totals.failed, cli::counted(totals.errors, "error"));
    if (totals.unfinished > 0) out << fmt::format(", {} unfinished", totals.unfinished);
    if (totals.from_earlier_run > 0) out << fmt::format("; {} from an earlier run", totals.from_earlier_run);
    out << '\n' << std::flush;
}

std::string to_junit(const std::string& list, std::span<const Entry> entries) {
    const Totals totals(entries);
    const std::string suite = xml(std::filesystem::path(list).stem().string());
    const std::string counts = fmt::format(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")",
                                           entries.size(), totals.failed, totals.errors, totals.seconds);
    std::string text = fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n"
        "  <testsuite name=\"{1}\" {0} skipped=\"{2}\">\n"
        "    <properties><property name=\"krylith_format\" value=\"1\"/></properties>\n",
        counts, suite, totals.unfinished);
    for (const Entry& entry : entries) text += test_case(list, suite, entry);
    return text + "  </testsuite>\n</testsuites>\n";
}

}  // namespace krylith::batch
