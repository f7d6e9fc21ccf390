#pragma once

#include <functional>
#include <optional>
#include <span>

#include "kernels/multivector.hpp"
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

// One right-hand side's cycle: from a residual to a correction.
struct Cycle {
    int lane = 0;
    CycleGoal goal;
    StepObserver on_step;
    StepReport report;  // how it ended
};

// A lane is the workspace of one right-hand side. Lanes take their steps together, so that they share each
// pass over the matrix and the preconditioner, but each has the arithmetic that it would have alone.
template <class T>
class KrylovMethod {
public:
    virtual ~KrylovMethod() = default;

    // It starts with one. Nothing is communicated. All memory is taken here, unless the cycles turn out
    // to need another form.
    virtual void make_room(int lanes) = 0;
    // Where the caller puts the residual, scaled to about unit length.
    virtual std::span<T> residual(int lane) = 0;
    virtual void iterate(std::span<Cycle> cycles) = 0;
    // For each cycle that has just ended, scale() times this is the d with A d near the residual.
    virtual MultiVector<const T> corrections(std::span<const Cycle> cycles) = 0;
    virtual T scale() const = 0;
    // The values of the matrix or of the preconditioner have changed.
    virtual void note_new_values() {}
};

}  // namespace krylith
