#include <utility>

#include <krylith/complex.hpp>

#include "drivers/cpp/files_read.hpp"
#include "drivers/cpp/settings.hpp"
#include "io/files.hpp"
#include "kernels/device.hpp"
#include "solver/comm/placement.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/complex_rows.hpp"
#include "solver/matrix/structure.hpp"

namespace krylith {

const char* version() { return KRYLITH_VERSION; }

void release_memory() { Communicator().collectively(Device::release_spare_gpu_memory); }

Environment::Environment(int& argc, char**& argv) : started_mpi_(start_mpi(argc, argv)) {}

Environment::~Environment() {
    if (started_mpi_) end_mpi();
}

static LinearSystem read_as(bool is_wanted_complex, MPI_Comm comm, const std::string& name) {
    const Communicator ranks = communicator_for(comm);
    return ranks.collectively([&] {
        System system = io::read_system(ranks, name, {.threads = threads_for_rank(ranks)});
        note_file_read(name);
        if (system.A.columns != system.A.partition.total())
            throw input_error("{}: the matrix is {} by {}, not square", name, system.A.partition.total(),
                              system.A.columns);
        if (is_wanted_complex)
            make_complex(system);
        else if (is_complex(system))
            throw input_error("{}: the values are complex; use read_complex_system", name);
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

LinearSystem read_system(MPI_Comm comm, const std::string& name) { return read_as(false, comm, name); }

ComplexSystem read_complex_system(MPI_Comm comm, const std::string& name) {
    const LinearSystem read = read_as(true, comm, name);
    const auto joined = [](const std::vector<double>& pairs) {
        std::vector<std::complex<double>> values(pairs.size() / 2);
        for (std::size_t k = 0; k < values.size(); ++k) values[k] = {pairs[2 * k], pairs[2 * k + 1]};
        return values;
    };
    return {{read.A}, read.first_row, joined(read.b), joined(read.x0), read.right_hand_sides};
}

}  // namespace krylith
