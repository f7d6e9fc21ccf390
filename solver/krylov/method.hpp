#pragma once

#include <functional>
#include <optional>
#include <span>

#include "kernels/portable/least_squares.hpp"

namespace krylith {

struct CycleGoal {
    int steps = 0;          // at most; a method may have a limit of its own
    double reduction = 0;   // of the residual's norm
    bool fallback = false;  // a stronger preconditioner is waiting, so a stall should end the cycle
    int steps_before = 0;   // in this solve
    std::optional<double> last_reduction;  // by the cycle before, as recomputed
};

// Takes the estimated reduction after each step. False, on any rank, asks for the cycle to end soon.
using StepObserver = std::function<bool(double)>;

// One cycle of a Krylov method: from a residual to a correction. All its memory is taken when it is made.
template <class T>
class KrylovMethod {
public:
    virtual ~KrylovMethod() = default;

    // Where the caller puts the residual, scaled to about unit length.
    virtual std::span<T> residual() = 0;
    virtual StepReport iterate(CycleGoal goal, const StepObserver& on_step) = 0;
    // After a cycle that found `columns` directions: scale() times this is the d with A d near the residual.
    virtual std::span<const T> correction(int columns) = 0;
    virtual T scale() const = 0;
    // The values of the matrix or of the preconditioner have changed.
    virtual void note_new_values() {}
};

}  // namespace krylith
