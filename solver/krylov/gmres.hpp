#pragma once

#include <optional>

#include "kernels/basis.hpp"
#include "kernels/whole_cycle.hpp"
#include "solver/comm/link.hpp"
#include "solver/krylov/method.hpp"
#include "solver/matrix/operator.hpp"
#include "solver/precond/preconditioner.hpp"

namespace krylith {

// Right-preconditioned GMRES. A cycle has at most `restart` steps.
template <class T>
class Gmres : public KrylovMethod<T> {
public:
    // M may be null. A is multiplied by `scale`, a power of two that keeps A M near 1 in size.
    Gmres(const Operator<T>& A, Preconditioner<T>* M, int restart, bool flexible, T scale);

    std::span<T> residual() override { return basis_[0]; }
    StepReport iterate(CycleGoal goal, const StepObserver& on_step) override;
    std::span<const T> correction(int columns) override;
    T scale() const override { return scale_; }

private:
    void queue_step(int j, const CycleGoal& goal);
    void run_whole_cycle(const CycleGoal& goal);
    void take_dots(int j);
    std::span<const T> preconditioned(std::span<const T> x, int place);

    Operator<T> A_;
    Preconditioner<T>* M_;
    int restart_;
    bool flexible_;
    T scale_;
    int steps_ahead_;
    Basis<T> basis_;
    std::optional<Basis<T>> directions_;  // M times the basis if flexible, else room for one such vector
    LeastSquares least_squares_;
    Reduction reduction_;
    Array<double> sizes_;  // that bound exact sums
    std::optional<cuda::WholeCycle<T>> whole_cycle_;
    Array<double> whole_cycle_space_;
    bool asked_to_stop_ = false;
};

}  // namespace krylith
