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

// KRYLITH_OPTIONS gives one name to all solvers on all ranks, so each matrix adds its own mark to that.
std::string mark_for_new_matrix(const Communicator& comm) {
    static std::atomic<int> matrices = 0;
    int rank = 0, ranks = 1;
    if (mpi_is_running()) {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    }
    std::string mark =
        fmt::format("{}.{}", comm.size() < ranks ? fmt::format(".rank{}", rank) : "", ++matrices);
    comm.broadcast(mark);
    return mark;
}

std::string next_numbered(Setup& setup, std::string path) {
    if (setup.systems_saved == 0) setup.mark_of_saved = mark_for_new_matrix(setup.comm);
    return path.insert(path.rfind('.'), fmt::format("{}.{:06}", setup.mark_of_saved, ++setup.systems_saved));
}

}  // namespace

void save_as_asked(Setup& setup, std::span<const double> b, std::span<const double> x0,
                   const SolveTerms& terms, Result& result) {
    Settings replay = terms.laid_over(setup.options);
    const std::string of_each = std::exchange(replay.save_each, ""),
                      of_failure = std::exchange(replay.save_failure, "");
    if (!of_each.empty())
        if (std::string warning = save_system(setup, next_numbered(setup, of_each), b, x0); !warning.empty())
            result.warnings.push_back(std::move(warning));
    if (of_failure.empty() || result.converged() || result.status == Status::interrupted) return;
    const std::string warning = save_system(setup, of_failure, b, x0), text = options_text(replay);
    result.warnings.push_back(!warning.empty()
                                  ? warning
                                  : fmt::format("the system is saved in {}; replay it with krylith solve{}{}",
                                                of_failure, text.empty() ? "" : ", adding ", text));
}

}  // namespace krylith
