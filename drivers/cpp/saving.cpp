#include "drivers/cpp/saving.hpp"

#include <atomic>
#include <utility>

#include "drivers/cpp/files_read.hpp"
#include "io/files.hpp"
#include "solver/option_table.hpp"

namespace krylith {
namespace {

// Returns the warning, if it fails.
std::string save_system(const Setup& setup, const std::string& path, std::span<const double> b,
                        std::span<const double> x0) {
    if (setup.has_operator) return "the system could not be saved, since it has an operator";
    const Device& device = setup.arrays.device();
    try {
        setup.comm.collectively([&] {
            if (setup.comm.is_root()) require_not_read(path);
            io::write_contents(
                setup.comm, path,
                {setup.solver->rows_on_host(), Vectors{setup.rows, 1, to_host(device, b), setup.parts == 2},
                 Vectors{setup.rows, 1, to_host(device, x0), setup.parts == 2}});
        });
    } catch (const Error& error) {
        return fmt::format("the system could not be saved: {}", error.what());
    }
    return "";
}

// All of a process's solvers share the count, since KRYLITH_OPTIONS gives them one name.
std::string next_numbered(const Communicator& comm, std::string path) {
    static std::atomic<int> saved = 0;
    path.insert(path.rfind('.'), fmt::format(".{:06}", ++saved));
    comm.broadcast(path);
    return path;
}

}  // namespace

void save_as_asked(const Setup& setup, std::span<const double> b, std::span<const double> x0,
                   const SolveTerms& terms, Result& result) {
    Settings replay = terms.laid_over(setup.options);
    const std::string of_each = std::exchange(replay.save_each, ""),
                      of_failure = std::exchange(replay.save_failure, "");
    if (!of_each.empty())
        if (std::string warning = save_system(setup, next_numbered(setup.comm, of_each), b, x0);
            !warning.empty())
            result.warnings.push_back(std::move(warning));
    if (of_failure.empty() || result.converged() || result.status == Status::interrupted) return;
    const std::string warning = save_system(setup, of_failure, b, x0), text = options_text(replay);
    result.warnings.push_back(!warning.empty()
                                  ? warning
                                  : fmt::format("the system is saved in {}; replay it with krylith solve{}{}",
                                                of_failure, text.empty() ? "" : ", adding ", text));
}

}  // namespace krylith
