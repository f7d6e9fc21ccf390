#pragma once

#include "solver/krylov/method.hpp"
#include "solver/krylov/preconditioned.hpp"

namespace krylith {

// Iterative refinement: a cycle is one step, whose correction is M times the residual. Under exact factors
// that gains as much as a step of GMRES, with no product and no basis.
class Refinement : public KrylovMethod<double> {
public:
    explicit Refinement(const Preconditioned<double>& system)
        : system_(system),
          residuals_(system.A.device(), system.A.rows().count()),
          corrections_(system.A.device(), system.A.rows().count()) {}

    void make_room(int lanes) override {
        residuals_.make_room(system_.A.device(), lanes);
        corrections_.make_room(system_.A.device(), lanes);
    }
    std::span<double> residual(int lane) override { return residuals_.first(lane + 1)[lane]; }
    // It has no estimate of its own, so it claims its goal, and the check says what it gained.
    void iterate(std::span<Cycle> cycles) override {
        for (Cycle& cycle : cycles) {
            cycle.report = {cycle.goal.reduction, 1, CycleEnd::target_met};
            cycle.on_step(cycle.report.estimate);
        }
    }
    MultiVector<const double> corrections(std::span<const Cycle> cycles) override {
        MultiVector<const double> from;
        for (const Cycle& cycle : cycles) from.push_back(residual(cycle.lane));
        return system_.precondition(from, corrections_.first(from.count()));
    }
    double scale() const override { return 1; }

private:
    Preconditioned<double> system_;
    MultiArray<double> residuals_, corrections_;
};

}  // namespace krylith
