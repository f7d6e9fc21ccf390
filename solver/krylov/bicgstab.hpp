#pragma once

#include "solver/krylov/short_recurrence.hpp"

namespace krylith {

// Right-preconditioned BiCGStab (van der Vorst, 1992). A step takes two products and applies M twice.
class Bicgstab : public ShortRecurrence {
public:
    static constexpr int vectors = shared_vectors + 4;
    using ShortRecurrence::ShortRecurrence;

private:
    CycleEnd step(int j, const CycleGoal& goal) override;

    // The direction p, v = A M p, and t = A M r halfway through the step.
    Array<double> shadow_ = new_vector(), p_ = new_vector(), v_ = new_vector(), t_ = new_vector();
    double rho_ = 0;  // shadow.r
    double beta_ = 0, omega_ = 0;
};

}  // namespace krylith
