#pragma once

#include <memory>
#include <optional>

#include "solver/krylov/gmres.hpp"

namespace krylith {

// GMRES whose cycles run in single precision, for half the traffic, while the residual and the solution stay
// in double. A cycle ends where rounding would stop its gain. Once cycles gain less than they claim, it goes
// over to double for good.
class MixedGmres : public KrylovMethod<double> {
public:
    // M may be null; if not, it has a single-precision form. `scale` is a power of two that brings A near 1.
    MixedGmres(DistributedMatrix<double>& A, Preconditioner<double>* M, int restart, double scale);

    std::span<double> residual() override { return vector_; }
    StepReport iterate(CycleGoal goal, const StepObserver& on_step) override;
    std::span<const double> correction(int columns) override;
    double scale() const override { return M_ != nullptr ? 1 : scale_; }
    void note_new_values() override;

private:
    struct Single {
        DistributedMatrix<float> A;
        std::unique_ptr<Preconditioner<float>> M;
        std::optional<Gmres<float>> gmres;
    };

    void learn_from(double verified);
    void make_single();
    void rebuild(const std::function<void()>& build);
    void go_over_to_double();

    DistributedMatrix<double>& A_;
    Preconditioner<double>* M_;
    int restart_;
    double scale_;
    Array<double> vector_;  // the residual, and then the correction
    std::unique_ptr<Single> single_;
    std::optional<Gmres<double>> double_;
    double floor_ = 1e-4;  // the most that one cycle is thought able to gain
    double claimed_ = 1;   // by the last cycle
};

}  // namespace krylith
