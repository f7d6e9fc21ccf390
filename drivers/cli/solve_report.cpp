#include "drivers/cli/solve_report.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include "drivers/cli/common.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/complex_rows.hpp"
#include "solver/option_table.hpp"

namespace krylith::cli {
namespace {

void worsen(double& worst, double value) {
    if (std::isnan(value) || value > worst) worst = value;
}

void worsen(Check& worst, const Check& check) {
    worsen(worst.value, check.value);
    worst.passed = worst.passed && check.passed;
}

template <class T>
void worsen(std::optional<T>& worst, const std::optional<T>& value) {
    if (worst && value) worsen(*worst, *value);
}

std::string device_text(const SolveReport& report) {
    std::string text = fmt::format("{}, {} with {}", report.gpu ? "gpu (" + *report.gpu + ")" : "cpu",
                                   counted(report.ranks, "rank"), counted(report.threads, "thread"));
    if (report.gathered_onto)
        return fmt::format("{}, {} gathered onto {} with {}{}",
                           report.gpu ? "gpu (" + *report.gpu + ")" : "cpu", counted(report.ranks, "rank"),
                           *report.gathered_onto, counted(report.threads, "thread"),
                           report.gathered_onto > 1 ? " each, transport " + report.transport : "");
    if (report.ranks > 1) text += " each, transport " + report.transport;
    if (report.ranks_share_gpu) text += "; ranks share a GPU";
    return text;
}

std::string status_text(const Result& result) {
    return fmt::format("{} after {}", name_of(result.status), counted(result.iterations, "iteration"));
}

std::string figure_text(double value) { return std::isnan(value) ? "unknown" : fmt::format("{:.2e}", value); }

void print_checks(std::ostream& out, const SolveRequest& request, const SolveReport& report,
                  const Outcome& worst) {
    if (worst.error) print_row(out, "error", fmt::format("{:.2e} against x_true", *worst.error));
    if (const auto& check = worst.eigen_residual) {
        print_row(out, "validation",
                  fmt::format("{}: Eigen's relative residual is {:.2e}", check->passed ? "passed" : "FAILED",
                              check->value));
        print_row(out, "",
                  worst.direct_difference
                      ? fmt::format("Eigen's SparseLU solution differs by {:.2e}", *worst.direct_difference)
                      : "Eigen's SparseLU was left out: " + report.why_no_direct_solve);
    }
    if (const auto& check = worst.reference_difference)
        print_row(out, "reference",
                  (check->passed ? "passed: " : "FAILED: ") + reference_text(request, *check));
    for (const RowDifference& row : worst.worst_rows)
        print_row(out, &row == worst.worst_rows.data() ? "worst rows" : "", row_text(report, row));
}

double distance(const RowDifference& row) {
    const double difference = modulus({row.value.re - row.reference.re, row.value.im - row.reference.im});
    return std::isnan(difference) ? INFINITY : difference;
}

// Of equal ones the first offered stays ahead, so the result does not depend on the ranks.
void keep_if_among_worst(std::vector<RowDifference>& worst, const RowDifference& row) {
    constexpr std::size_t most = 5;
    if (distance(row) <= (worst.size() == most ? distance(worst.back()) : 0)) return;
    worst.insert(std::ranges::upper_bound(worst, distance(row), std::greater(), distance), row);
    if (worst.size() > most) worst.pop_back();
}

}  // namespace

std::vector<RowDifference> find_worst_rows(const Communicator& comm, const Vectors& x,
                                           const Vectors& reference, int k) {
    std::vector<RowDifference> mine, worst;
    for (Index i = 0; i < x.partition.count(); ++i)
        keep_if_among_worst(mine, {x.partition.first() + i + 1, k + 1, x.at(i, k), reference.at(i, k)});
    for (const RowDifference& row : comm.gather<RowDifference>(mine)) keep_if_among_worst(worst, row);
    comm.broadcast(worst);
    return worst;
}

std::string reference_text(const SolveRequest& request, const Check& check) {
    return fmt::format("differs from {} by {:.2e}, with {:g} allowed", request.reference, check.value,
                       request.reference_tol);
}

std::string row_text(const SolveReport& report, const RowDifference& row) {
    return fmt::format("row {}{} is {}, the reference {}", row.row,
                       report.columns.size() > 1 ? fmt::format(" of column {}", row.column) : "",
                       value_text(row.value, report.is_complex),
                       value_text(row.reference, report.is_complex));
}

Outcome SolveReport::worst() const {
    Outcome worst = *std::ranges::max_element(columns, {}, [](const Outcome& column) {
        const Result& result = column.result;
        return std::tuple(result.status == Status::interrupted, !result.converged(), result.iterations);
    });
    std::vector<std::string>& warnings = worst.result.warnings;
    for (const Outcome& column : columns) {
        worst.result.iterations = std::max(worst.result.iterations, column.result.iterations);
        worsen(worst.result.relative_residual, column.result.relative_residual);
        worsen(worst.result.backward_error, column.result.backward_error);
        worsen(worst.result.error_estimate, column.result.error_estimate);
        worsen(worst.error, column.error);
        worsen(worst.eigen_residual, column.eigen_residual);
        worsen(worst.direct_difference, column.direct_difference);
        if (column.reference_difference.value_or(Check{}).value >
            worst.reference_difference.value_or(Check{}).value)
            worst.worst_rows = column.worst_rows;
        worsen(worst.reference_difference, column.reference_difference);
        for (const std::string& warning : column.result.warnings)
            if (std::ranges::find(warnings, warning) == warnings.end()) warnings.push_back(warning);
    }
    return worst;
}

void print_summary(const Context& context, const SolveRequest& request, const SolveReport& report) {
    std::ostream& out = context.out;
    const Outcome worst = report.worst();
    const Result& result = worst.result;
    print_row(out, "matrix",
              fmt::format("{}: {}, {} entries, block size {}", request.matrix.name(),
                          counted(report.rows, "row"), report.entries, report.block_size));
    if (!report.note.empty()) print_row(out, "read as", report.note);
    print_row(out, "device", device_text(report));
    print_row(out, "method", name_of(report.method));
    print_row(out, "preconditioner", result.choice);
    if (!report.fields.empty()) print_row(out, "fields", fields_text(report.fields));
    if (!result.levels.empty()) {
        std::string rows;
        for (const LevelSize& level : result.levels)
            rows += fmt::format("{}{}", rows.empty() ? "" : ", ", level.rows);
        print_row(out, "levels",
                  fmt::format("{} rows; operator complexity {:.2f}", rows, result.operator_complexity()));
    }
    if (report.gathered_onto.value_or(report.ranks) > 1)
        print_row(
            out, "partition",
            fmt::format("by {}, imbalance {:.2f}, halo {}", result.partition, result.imbalance, result.halo));
    if (report.columns.size() > 1) {
        const auto converged = std::ranges::count_if(report.columns, &Result::converged, &Outcome::result);
        print_row(
            out, "right-hand sides",
            fmt::format("{} of {} converged; the worst figures follow", converged, report.columns.size()));
    }
    print_row(out, "status", (result.converged() ? "" : "NOT SOLVED: ") + status_text(result));
    if (!result.explanation.empty()) print_row(out, "", result.explanation);
    print_row(out, "relative residual", figure_text(result.relative_residual));
    print_row(out, "backward error", figure_text(result.backward_error));
    if (result.error_estimate)
        print_row(out, "error estimate", fmt::format("{:.1e}", *result.error_estimate));
    print_checks(out, request, report, worst);
    const SolveReport::Seconds& seconds = report.seconds;
    print_row(out, "seconds",
              fmt::format("read {:.3f}, set-up {:.3f}, solve {:.3f}, check {:.3f}, write {:.3f}",
                          seconds.read, seconds.setup, seconds.solve, seconds.check, seconds.write));
    if (!request.output.empty())
        print_row(out, result.converged() ? "solution" : "best iterate", request.output);
    out.flush();
    for (const std::string& warning : result.warnings)
        context.err << fmt::format("krylith: warning: {}\n", warning);
}

}  // namespace krylith::cli
