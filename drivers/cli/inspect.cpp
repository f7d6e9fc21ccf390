#include <cmath>

#include "drivers/cli/common.hpp"
#include "drivers/cli/json.hpp"
#include "solver/comm/placement.hpp"
#include "solver/errors.hpp"
#include "solver/stopwatch.hpp"

namespace krylith::cli {
namespace {

std::string range_text(const Range& range) {
    return range.most == 0 ? "all zero" : fmt::format("{:.3g} to {:.3g}", range.least, range.most);
}

std::string symmetry_text(double share, const char* mirror) {
    if (share == 1) return "symmetric";
    // Rounded down, so that an unsymmetric matrix never shows 100%.
    return fmt::format("unsymmetric; {:.1f}% of the entries off the diagonal have {}",
                       std::floor(share * 1000) / 10, mirror);
}

void print(std::ostream& out, const Inspection& inspection, const std::string& note) {
    const MatrixFacts& facts = inspection.facts;
    print_row(out, "matrix", fmt::format("{}, read in {:.3g} s", inspection.name, inspection.read_seconds));
    if (!note.empty()) print_row(out, "read as", note);
    print_row(out, "size",
              fmt::format("{} by {}{}", facts.rows, facts.columns, facts.is_complex ? ", complex" : ""));
    print_row(out, "entries",
              fmt::format("{}, with {}", facts.entries, counted(facts.stored_zeros, "stored zero")));
    print_row(out, "row lengths",
              fmt::format("{} to {}, {:.1f} on average", facts.shortest_row, facts.longest_row,
                          static_cast<double>(facts.entries) / std::max<double>(facts.rows, 1)));
    print_row(out, "empty rows", std::to_string(facts.empty_rows));
    print_row(out, "empty columns", std::to_string(facts.empty_columns));
    print_row(out, "magnitudes", range_text(facts.magnitudes));
    print_row(out, "row maxima", range_text(facts.row_maxima));
    print_row(out, "column maxima", range_text(facts.column_maxima));
    print_row(out, "right-hand sides", std::to_string(inspection.right_hand_sides));
    if (!facts.square || !inspection.forecast) {
        print_row(out, "solve", "not possible: that takes a square matrix with one row or more");
        return;
    }
    print_row(out, "pattern", symmetry_text(facts.square->structural_symmetry, "a mirror image"));
    const Forecast& forecast = *inspection.forecast;
    print_row(out, "values",
              facts.square->numerical_symmetry < 1 && forecast.seems_symmetric
                  ? "symmetric to about ten digits, but not exactly"
                  : symmetry_text(facts.square->numerical_symmetry, "an equal mirror image"));
    print_row(out, "zero diagonals", std::to_string(facts.square->zero_diagonals));
    print_row(out, "block size", std::to_string(facts.square->block_size));
    print_row(out, "memory to solve",
              fmt::format("{} over all devices at --restart {}, plus the preconditioner",
                          readable_bytes(facts.square->solve_bytes), Options{}.restart));
    print_row(out, "fields", forecast.fields.empty() ? "none found" : fields_text(forecast.fields));
    if (forecast.independent_rows > 0 && forecast.independent_rows < facts.rows)
        print_row(out, "independent blocks",
                  fmt::format("of up to {}, where sampled", counted(forecast.independent_rows, "row")));
    if (!forecast.deficiency.empty()) print_row(out, "singular", forecast.deficiency);
    print_row(
        out, "auto would use",
        fmt::format("{}{}{} on the {}: {}", forecast.preconditioner,
                    forecast.method == Method::cg ? " and cg" : "",
                    forecast.starts_matched ? " after matching" : "", inspection.device, forecast.reason));
}

}  // namespace

int execute(const Context& context, const InspectRequest& request) {
    const Communicator& comm = context.comm;
    const int threads = threads_for_rank(comm);
    const Stopwatch reading;
    const System system = load_system(comm, request.matrix, threads);
    Inspection inspection{request.matrix.name(), reading.seconds(), system.b ? system.b->count : 0,
                          examine(comm, system.A, threads)};
    if (inspection.facts.square) {
        inspection.forecast = forecast(comm, Device::cpu(threads), system.A, {});
        inspection.device = would_use_gpu(comm, inspection.facts.rows) ? "gpu" : "cpu";
    }
    if (request.json)
        context.out << to_json(inspection);
    else
        print(context.out, inspection, system.note);
    return exit_success;
}

}  // namespace krylith::cli
