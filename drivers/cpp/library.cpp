#include <utility>

#include <krylith/krylith.hpp>

#include "drivers/cpp/files_read.hpp"
#include "drivers/cpp/settings.hpp"
#include "io/files.hpp"
#include "solver/comm/placement.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/structure.hpp"

namespace krylith {

const char* version() { return KRYLITH_VERSION; }

Environment::Environment(int& argc, char**& argv) : started_mpi_(start_mpi(argc, argv)) {}

Environment::~Environment() {
    if (started_mpi_) end_mpi();
}

LinearSystem read_system(MPI_Comm comm, const std::string& name) {
    const Communicator ranks = communicator_for(comm);
    return ranks.collectively([&] {
        System system = io::read_system(ranks, name, {.threads = threads_for_rank(ranks)});
        note_file_read(name);
        if (system.A.columns != system.A.partition.total())
            throw input_error("{}: the matrix is {} by {}, not square", name, system.A.partition.total(),
                              system.A.columns);
        split_between_blocks(ranks, system, {});

        const auto A = std::make_shared<const RowBlock>(std::move(system.A));
        LinearSystem read{Matrix::csr(A->row_start, A->column, A->value, {.comm = comm}),
                          A->partition.first()};
        read.A.storage = A;
        if (system.b) {
            read.b = std::move(system.b->values);
            read.right_hand_sides = system.b->count;
        }
        if (system.x0) read.x0 = std::move(system.x0->values);
        return read;
    });
}

}  // namespace krylith
