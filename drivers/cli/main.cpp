#include <cstdlib>
#include <iostream>
#include <optional>
#include <vector>

#include "drivers/cli/cli.hpp"
#include "solver/comm/mailbox.hpp"

int main(int argc, char** argv) {
    const std::vector<std::string> args(argv + 1, argv + argc);
    // Without mpirun, Open MPI 4 would spend a fifth of a second starting a daemon that only spawning needs.
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);  // NOLINT(concurrency-mt-unsafe)
    std::optional<krylith::ThreadedMpiSession> threaded;
    if (krylith::cli::needs_threaded_mpi(args)) threaded.emplace(argc, argv);
    const krylith::MpiSession mpi(argc, argv);
    return krylith::cli::run(krylith::Communicator(MPI_COMM_WORLD), args, std::cout, std::cerr);
}
