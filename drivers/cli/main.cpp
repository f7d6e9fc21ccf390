#include <iostream>
#include <optional>
#include <vector>

#include "drivers/cli/cli.hpp"
#include "solver/comm/mailbox.hpp"

int main(int argc, char** argv) {
    const std::vector<std::string> args(argv + 1, argv + argc);
    std::optional<krylith::ThreadedMpiSession> threaded;
    if (krylith::cli::needs_threaded_mpi(args)) threaded.emplace(argc, argv);
    const krylith::MpiSession mpi(argc, argv);
    return krylith::cli::run(krylith::Communicator(MPI_COMM_WORLD), args, std::cout, std::cerr);
}
