#pragma once

#include <memory>
#include <vector>

#include "solver/krylov/method.hpp"
#include "solver/krylov/preconditioned.hpp"

namespace krylith {

// Right-preconditioned GMRES. A cycle has at most `restart` steps.
template <class T>
class Gmres : public KrylovMethod<T> {
public:
    Gmres(const Preconditioned<T>& system, int restart, bool flexible);
    ~Gmres() override;

    void make_room(int lanes) override;
    std::span<T> residual(int lane) override;
    void iterate(std::span<Cycle> cycles) override;
    MultiVector<const T> corrections(std::span<const Cycle> cycles) override;
    T scale() const override { return system_.scale; }

private:
    class Lane;

    int steps_for(const Cycle& cycle);
    void queue_step(int j, std::span<Cycle> cycles);

    Preconditioned<T> system_;
    int restart_;
    bool flexible_;
    int steps_ahead_;
    int first_restart_;  // until a solve turns out slow
    std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace krylith
