#include "solver/matrix/diagonal.hpp"

#include <cmath>

#include "kernels/portable/dominance.hpp"
#include "kernels/portable/rows.hpp"
#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

Diagonal assess_diagonal(DistributedMatrix<double>& A) {
    const Array<double> diagonal = diagonal_of(A.device(), A.local());
    A.comm().agree();
    const Dominance found = A.comm().merged(measure_dominance(A.device(), A.local(), A.with_halo(diagonal)));
    const double spread = found.largest_diagonal.value * found.largest_inverse_diagonal.value;
    if (found.largest_inverse_diagonal.value > 1e300) return {};
    // Among equals, rows come first, since that also evens out the residual.
    Diagonal best{found.by_rows.value, 1, spread};
    for (const Diagonal& other :
         {Diagonal{found.by_both.value, 0.5, spread}, Diagonal{found.by_columns.value, 0, spread}})
        if (!best.is_best() && other.largest_entry < best.largest_entry) best = other;
    best.is_even = found.by_both.value <= 2;
    // Higher-order elements and elasticity have entries of both signs, but their rows still sum to zero.
    const double cancelled = (found.opposing.value - found.agreeing.value) /
                             (Dominance::unit * static_cast<double>(A.rows().total()));
    best.is_diffusive = found.opposing.value > 3 * found.agreeing.value || std::abs(cancelled - 1) < 0.1;
    const double above = found.above_diagonal.value, below = found.below_diagonal.value;
    best.may_be_symmetric = std::abs(above - below) <= 1e-8 * above;
    return best;
}

}  // namespace krylith
