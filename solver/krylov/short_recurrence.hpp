#pragma once

#include <array>
#include <vector>

#include "kernels/portable/recurrence.hpp"
#include "solver/krylov/method.hpp"
#include "solver/krylov/preconditioned.hpp"

namespace krylith {

// What CG and BiCGStab share: a residual and a correction that move together, and the rules that end a
// cycle. Their residuals rise and fall, so the best correction is kept beside the newest.
class ShortRecurrence : public KrylovMethod<double> {
public:
    void make_room(int lanes) override;
    std::span<double> residual(int lane) override { return lanes_[lane].r; }
    void iterate(std::span<Cycle> cycles) override;
    MultiVector<const double> corrections(std::span<const Cycle> cycles) override;
    double scale() const override { return system_.scale; }

protected:
    static constexpr int shared_vectors = 4;  // one fewer without a preconditioner

    struct Lane {
        Array<double> r, z;       // the residual, and what M made last
        Array<double> p, q;       // the direction, and its product
        Array<double> shadow, t;  // BiCGStab's alone
        std::array<Array<double>, 2> corrections;

        Cycle* cycle = nullptr;  // null unless it is running
        bool rests = false;      // for the rest of this step
        int newest = 0, best = 0;
        double estimate = 1, least_estimate = 1, least_before_window = 1;
        bool stop_here = false, stop_anywhere = false;

        bool is_stepping() const { return cycle != nullptr && !rests; }
    };

    ShortRecurrence(const Preconditioned<double>& system, bool has_shadow);

    // Takes step j in every lane that is stepping, or ends that lane's cycle.
    virtual void step(int j) = 0;

    // Calls work(lane, its number) for those that are stepping. Any result but not_yet ends the lane's cycle.
    template <class Work>
    void for_lanes(const Work& work) {
        for (Lane& lane : lanes_)
            if (lane.is_stepping()) end_cycle(lane, work(lane, lane.cycle->lane));
    }
    // For those lanes together: z = M x, and y = A x.
    void precondition(Array<double> Lane::*x);
    void multiply(Array<double> Lane::*x, Array<double> Lane::*y);
    // Where M x is after precondition(x).
    Array<double> Lane::*preconditioned(Array<double> Lane::*x) const {
        return is_preconditioned() ? &Lane::z : x;
    }

    const Operator<double>& matrix() const { return system_.A; }
    bool is_preconditioned() const { return system_.M != nullptr; }
    // x.y and x.z over all ranks.
    TwoDots global_dots(Lane& lane, std::span<const double> x, std::span<const double> y,
                        std::span<const double> z);
    // Moves the correction and the residual r, and returns r.r and r.w over all ranks.
    TwoDots advance(Lane& lane, const Move& move, std::span<const double> w);

private:
    MultiVector<double> of_stepping_lanes(Array<double> Lane::*vector);
    static void end_cycle(Lane& lane, CycleEnd end);
    CycleEnd judge_step(Lane& lane) const;
    TwoDots summed(Lane& lane, TwoDots mine) const;
    TwoDots exactly(std::span<const double> x, std::span<const double> y, std::span<const double> z) const;

    Preconditioned<double> system_;
    bool has_shadow_;
    std::vector<Lane> lanes_;
};

}  // namespace krylith
