#pragma once

#include <optional>

namespace krylith {

enum class DeviceKind { automatic, cpu, gpu };
enum class Method { gmres };
enum class Precond { automatic, none, jacobi, block_jacobi };
enum class Precision { automatic, double_only };

// docs/options.md describes each one.
struct Options {
    DeviceKind device = DeviceKind::automatic;
    Method method = Method::gmres;
    Precond precond = Precond::automatic;
    Precision precision = Precision::automatic;
    double rtol = 1e-8;
    double atol = 0;
    std::optional<double> backward_tol;  // rtol / 100 unless set
    int max_iters = 10000;
    int restart = 30;
    std::optional<int> block_size;  // detected unless set
    std::optional<bool> flexible;   // on where the preconditioner needs it, unless set
};

}  // namespace krylith
