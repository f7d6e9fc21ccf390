#pragma once

#include <array>
#include <memory>
#include <optional>

#include "solver/krylov/gmres.hpp"

namespace krylith {

// GMRES whose cycles run in single precision, for half the traffic, while the residual and the solution stay
// in double. A cycle ends where rounding would stop its gain. Once cycles gain less than they claim, it goes
// over to double for good.
class MixedGmres : public KrylovMethod<double> {
public:
    // A is a matrix, and M, if there is one, has a single-precision form. `scale` is a power of two that
    // brings A near 1.
    MixedGmres(const Preconditioned<double>& system, int restart, double scale);

    void make_room(int lanes) override;
    std::span<double> residual(int lane) override { return vectors_.first(lane + 1)[lane]; }
    void iterate(std::span<Cycle> cycles) override;
    MultiVector<const double> corrections(std::span<const Cycle> cycles) override;
    double scale() const override { return system_.scale; }
    void note_new_values() override { single_.reset(); }

private:
    struct Single {
        DistributedMatrix<float> A;
        std::unique_ptr<Preconditioner<float>> M;
        std::unique_ptr<Gmres<float>> gmres;
    };

    bool iterate_in_single(std::span<Cycle> cycles);
    void learn_from(double claimed, double verified);
    void make_single();
    void rebuild(const std::function<void()>& build);
    void go_over_to_double();

    Preconditioned<double> system_;
    int restart_, lanes_ = 1;
    double scale_;
    MultiArray<double> vectors_;  // each lane's residual, and then its correction
    std::unique_ptr<Single> single_;
    std::optional<Gmres<double>> double_;
    double floor_ = 1e-4;                         // the most that one cycle is thought able to gain
    std::array<double, most_vectors> claimed_{};  // by each lane's last cycle
};

}  // namespace krylith
