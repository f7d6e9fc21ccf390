#pragma once

#include "solver/krylov/short_recurrence.hpp"

namespace krylith {

// Right-preconditioned BiCGStab (van der Vorst, 1992). A step takes two products and applies M twice.
class Bicgstab : public ShortRecurrence {
public:
    static constexpr int vectors = shared_vectors + 4;
    explicit Bicgstab(const Preconditioned<double>& system) : ShortRecurrence(system, true) {}

private:
    struct Scalars {
        double rho = 0, sigma = 0;  // shadow.r and shadow.q, where q = A M p
        double beta = 0, omega = 0;
    };

    void step(int j) override;
    CycleEnd turn(Lane& lane, Scalars& known, int j);
    CycleEnd move_along_direction(Lane& lane, Scalars& known);
    CycleEnd stabilise(Lane& lane, Scalars& known);

    std::array<Scalars, most_vectors> scalars_;
};

}  // namespace krylith
