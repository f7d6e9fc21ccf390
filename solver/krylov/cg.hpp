#pragma once

#include "solver/krylov/short_recurrence.hpp"

namespace krylith {

// Conjugate gradients, for a symmetric matrix that is positive or negative definite. Each direction is
// made conjugate to the last explicitly (the Polak-Ribiere beta), so M need be only nearly symmetric.
class Cg : public ShortRecurrence {
public:
    static constexpr int vectors = shared_vectors + 2;
    explicit Cg(const Preconditioned<double>& system) : ShortRecurrence(system, false) {}

private:
    struct Scalars {
        double zr = 0, curvature = 0;  // z.r and p.q, where q = A p
        TwoDots r_dots;                // r.r and r.q
    };

    void step(int j) override;

    std::array<Scalars, most_vectors> scalars_;
};

}  // namespace krylith
