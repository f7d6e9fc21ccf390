#pragma once

#include "solver/krylov/short_recurrence.hpp"
#include "solver/matrix/diagonal.hpp"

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

// To about ten digits. Costs two products. Collective.
bool seems_symmetric(DistributedMatrix<double>& A);
// As well as that, no entry outweighs its row's and column's diagonals, and constants are no null vector.
// Only CG itself can tell more.
bool seems_definite(DistributedMatrix<double>& A, const Diagonal& diagonal);
// Throws an input error unless it seems symmetric.
void require_symmetric(DistributedMatrix<double>& A);

}  // namespace krylith
