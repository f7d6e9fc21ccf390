#pragma once

#include <functional>
#include <optional>

#include "kernels/basis.hpp"
#include "kernels/portable/least_squares.hpp"
#include "solver/matrix/distributed_matrix.hpp"
#include "solver/precond/preconditioner.hpp"

namespace krylith {

struct CycleGoal {
    int steps = 0;         // at most
    double reduction = 0;  // of the residual's norm
};

// One cycle of right-preconditioned GMRES: from a residual to a correction. All its memory is
// taken when it is made.
template <class T>
class Gmres {
public:
    // M may be null. A is multiplied by `scale`, a power of two that keeps A M near 1 in size.
    Gmres(DistributedMatrix<T>& A, Preconditioner<T>* M, int restart, bool flexible, T scale);

    // Where the caller puts the residual, scaled to about unit length.
    std::span<T> residual() { return basis_[0]; }
    int restart() const { return restart_; }

    // Calls `on_step` with the estimated reduction after each step.
    StepReport iterate(CycleGoal goal, const std::function<void(double)>& on_step);

    // After a cycle that found `columns` directions: scale() times this is the d with A d near the residual.
    std::span<const T> correction(int columns);
    T scale() const { return scale_; }

private:
    void queue_step(int j, CycleGoal goal);
    std::span<const T> preconditioned(std::span<const T> x, int place);

    DistributedMatrix<T>& A_;
    Preconditioner<T>* M_;
    int restart_;
    bool flexible_;
    T scale_;
    int steps_ahead_;
    Basis<T> basis_;
    std::optional<Basis<T>> directions_;  // M times the basis if flexible, else room for one such vector
    LeastSquares least_squares_;
    Array<double> shared_dots_;  // pinned; only with several ranks
};

}  // namespace krylith
