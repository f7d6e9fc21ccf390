#pragma once

#include "solver/krylov/short_recurrence.hpp"

namespace krylith {

// Conjugate gradients, for a symmetric matrix that is positive or negative definite. Each direction is
// made conjugate to the last explicitly (the Polak-Ribiere beta), so M need be only nearly symmetric.
class Cg : public ShortRecurrence {
public:
    static constexpr int vectors = shared_vectors + 2;
    using ShortRecurrence::ShortRecurrence;

private:
    CycleEnd step(int j, const CycleGoal& goal) override;

    Array<double> p_ = new_vector(), q_ = new_vector();  // the direction, and A times it
    double curvature_ = 0;                               // p.q
    TwoDots r_dots_;                                     // r.r and r.q
};

// Throws an input error unless A is symmetric, to about ten digits. Costs two products. Collective.
void require_symmetric(DistributedMatrix<double>& A);

}  // namespace krylith
