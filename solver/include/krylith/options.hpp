#pragma once

#include <optional>
#include <string>

namespace krylith {

enum class DeviceKind { automatic, cpu, gpu };
enum class Method { gmres, cg, bicgstab, automatic };
enum class Precond { automatic, none, jacobi, block_jacobi, ilu0, ilut, amg, lu };
enum class Partitioning { automatic, rows, graph };
enum class Precision { automatic, double_only, mixed };
enum class Transport { automatic, staged, mpi, nccl };

// What a solver keeps when the matrix's values change.
enum class Reuse {
    automatic,       // the preconditioner, until the iterations lost cost more than a refresh
    preconditioner,  // all of it, however slow the solve becomes
    analysis,        // matching, partition, pivot order and coarsening; the numbers are refreshed
    nothing,
};

// docs/options.md describes each one.
struct Options {
    DeviceKind device = DeviceKind::automatic;
    Method method = Method::automatic;
    Precond precond = Precond::automatic;
    Precision precision = Precision::automatic;
    double rtol = 1e-8;
    double atol = 0;
    std::optional<double> backward_tol = {};  // unless set, rtol / 100, or off if rtol is 1e-3 or more
    int max_iters = 10000;
    int restart = 30;
    std::optional<int> block_size = {};  // detected unless set
    std::optional<bool> flexible = {};   // on where the preconditioner needs it, unless set
    Partitioning partition = Partitioning::automatic;
    int overlap = 1;
    double fill = 5;
    int gather_limit = 200'000'000;           // entries
    double lu_memory = -1;                    // GB; -1 is most of what is free
    std::optional<bool> estimate_error = {};  // on with backward_tol, unless set
    bool reproducible = false;
    Transport transport = Transport::automatic;
    std::string save_failure = {};  // an HDF5 file for a system that is not solved
};

}  // namespace krylith
