#include <iostream>
#include <vector>

#include "drivers/cli/cli.hpp"

int main(int argc, char** argv) {
    const krylith::MpiSession mpi(argc, argv);
    const std::vector<std::string> args(argv + 1, argv + argc);
    return krylith::cli::run(krylith::Communicator(MPI_COMM_WORLD), args, std::cout, std::cerr);
}
