#pragma once

#include <optional>
#include <span>

#include "solver/krylov/equations.hpp"
#include "solver/krylov/method.hpp"
#include "solver/monitor.hpp"
#include "solver/prepare/working_system.hpp"

namespace krylith {

// What turns a residual into a correction.
struct Corrector {
    const WorkingSystem& system;
    KrylovMethod<double>& method;
    MultiArray<double>* residuals = nullptr;  // workspace, unless the system is as given

    std::span<double> residual(int lane) const {
        return system.is_as_given() ? method.residual(lane) : residuals->first(lane + 1)[lane];
    }
};

// One right-hand side on its way.
struct Iterate {
    const Equations& equations;
    std::span<double> x, spare;  // the second is workspace
    Stopping& stopping;
    Recorder& recorder;
};

// Runs cycles until each one's `stopping` says no more, and checks every cycle against the equations
// themselves. Each x ends as its best iterate. The corrector has a lane for each.
void run_cycles(std::span<const Iterate> iterates, const Corrector& corrector);
inline void run_cycles(const Iterate& only, const Corrector& corrector) { run_cycles({&only, 1}, corrector); }

}  // namespace krylith
