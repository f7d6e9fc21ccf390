#pragma once

#include <array>

#include "kernels/portable/recurrence.hpp"
#include "solver/krylov/method.hpp"
#include "solver/matrix/operator.hpp"
#include "solver/precond/preconditioner.hpp"

namespace krylith {

// What CG and BiCGStab share: a residual and a correction that move together, and the rules that end a
// cycle. Their residuals rise and fall, so the best correction is kept beside the newest.
class ShortRecurrence : public KrylovMethod<double> {
public:
    // M may be null. A is multiplied by `scale`, a power of two that keeps A M near 1 in size.
    ShortRecurrence(const Operator<double>& A, Preconditioner<double>* M, double scale);

    std::span<double> residual() override { return r_; }
    StepReport iterate(CycleGoal goal, const StepObserver& on_step) override;
    std::span<const double> correction(int) override { return corrections_[best_]; }
    double scale() const override { return scale_; }

protected:
    static constexpr int shared_vectors = 4;  // one fewer without a preconditioner

    // Takes step j of a cycle, or says why it cannot. If it can, it returns not_yet.
    virtual CycleEnd step(int j, const CycleGoal& goal) = 0;

    Array<double> new_vector() const { return {A_.device(), r_.size()}; }
    const Operator<double>& matrix() const { return A_; }
    bool is_preconditioned() const { return M_ != nullptr; }
    double estimate() const { return estimate_; }

    // M x, valid until the next call.
    std::span<const double> preconditioned(std::span<const double> x);
    void multiply(std::span<const double> x, std::span<double> y);
    // x.y and x.z over all ranks.
    TwoDots global_dots(std::span<const double> x, std::span<const double> y, std::span<const double> z);
    // Moves the correction and the residual r, and returns r.r and r.w over all ranks.
    TwoDots advance(const Move& move, std::span<const double> w);

private:
    TwoDots summed(TwoDots mine);
    TwoDots exactly(std::span<const double> x, std::span<const double> y, std::span<const double> z);

    Operator<double> A_;
    Preconditioner<double>* M_;
    double scale_;
    Array<double> r_, preconditioned_;
    std::array<Array<double>, 2> corrections_;
    int newest_ = 0, best_ = 0;
    double estimate_ = 1, least_estimate_ = 1;
    bool stop_here_ = false, stop_anywhere_ = false;
};

}  // namespace krylith
