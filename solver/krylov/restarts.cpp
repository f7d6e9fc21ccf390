#include "solver/krylov/restarts.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

// What happens to one right-hand side between its cycles.
class Restarting {
public:
    Restarting(const Iterate& iterate, const Corrector& corrector, int lane)
        : it_(iterate), corrector_(corrector), device_(iterate.equations.A.device()), lane_(lane) {}

    Candidate candidate() const { return {it_.equations, it_.x, corrector_.residual(lane_), it_.stopping}; }

    void start_from(const Quality& quality) {
        now_ = handed_to_method(quality);
        it_.stopping.observe(now_);
        it_.recorder.recomputed(it_.stopping.iterations(), now_.residual);
    }

    bool goes_on() const { return it_.stopping.go_on(); }

    Cycle begin_cycle() {
        const std::span<double> residual = corrector_.method.residual(lane_);
        if (now_.working_residual > 0)
            divide<double, double>(device_, residual, now_.working_residual, residual);
        CycleGoal goal = it_.stopping.next_goal();
        goal.last_reduction = last_reduction_;
        return {lane_, goal,
                [this](double reduction) { return it_.recorder.estimated(reduction * now_.residual); }};
    }

    void correct(std::span<const double> correction) const {
        if (x_is_best_) copy(device_, it_.x, it_.spare);
        corrector_.system.add_correction(now_.working_residual * corrector_.method.scale(), correction,
                                         it_.x);
    }

    void end_cycle(const StepReport& report, const Quality& quality, bool is_stopped) {
        if (is_stopped) it_.stopping.give_up(Status::interrupted);
        const double before = std::exchange(now_, handed_to_method(quality)).working_residual;
        last_reduction_ = now_.working_residual / before;
        x_is_best_ = it_.stopping.observe(now_, report);
        it_.recorder.recomputed(it_.stopping.iterations(), now_.residual);
        if (x_is_best_ && it_.recorder.on_best_iterate && goes_on())
            it_.recorder.on_best_iterate(it_.x, it_.recorder.history());
    }

    void restore_best() const {
        if (!x_is_best_) copy(device_, it_.spare, it_.x);
    }

private:
    // Leaves the next cycle's residual with the method, and notes its size there.
    Quality handed_to_method(Quality quality) const {
        const Operator<double>& A = it_.equations.A;
        const Stopping& stopping = it_.stopping;
        const std::span<double> residual = corrector_.residual(lane_),
                                working = corrector_.method.residual(lane_);
        // Mere rounding in huge rows, such as a penalty's, would hide the other rows from the next cycle.
        const bool hidden = stopping.residual_met(quality) && !stopping.satisfied(quality) &&
                            quality.backward_error > 1e3 * quality.residual / stopping.halt().b_norm;
        if (hidden) {
            drop_rounding_noise(device_, A.matrix()->local(), A.matrix()->with_halo(it_.x),
                                it_.equations.b.data(), residual.data());
            A.comm().agree();
        }
        if ((hidden || !corrector_.system.is_as_given()) && std::isfinite(quality.residual) &&
            !stopping.satisfied(quality)) {
            corrector_.system.to_working(residual, working);
            quality.working_residual = length(A, working);
        }
        return quality;
    }

    const Iterate& it_;
    const Corrector& corrector_;
    const Device& device_;
    int lane_;
    Quality now_;
    bool x_is_best_ = true;  // and else the best is in the spare vector
    std::optional<double> last_reduction_;
};

}  // namespace

void run_cycles(std::span<const Iterate> iterates, const Corrector& corrector) {
    const Communicator& comm = iterates.front().equations.A.comm();
    std::vector<Restarting> lanes;
    std::vector<Candidate> candidates;
    lanes.reserve(iterates.size());
    for (const Iterate& iterate : iterates)
        candidates.push_back(
            lanes.emplace_back(iterate, corrector, static_cast<int>(lanes.size())).candidate());
    std::vector<Quality> qualities = true_residuals(candidates);
    for (std::size_t k = 0; k < lanes.size(); ++k) lanes[k].start_from(qualities[k]);

    for (std::vector<Cycle> cycles;; cycles.clear()) {
        for (Restarting& lane : lanes)
            if (lane.goes_on()) cycles.push_back(lane.begin_cycle());
        if (cycles.empty()) break;
        corrector.method.iterate(cycles);
        const MultiVector<const double> corrections = corrector.method.corrections(cycles);
        candidates.clear();
        for (int k = 0; k < corrections.count(); ++k) {
            lanes[cycles[k].lane].correct(corrections[k]);
            candidates.push_back(lanes[cycles[k].lane].candidate());
        }
        const bool is_stopped = comm.any(std::ranges::any_of(
            iterates, [](const Iterate& iterate) { return iterate.recorder.asked_to_stop(); }));
        qualities = true_residuals(candidates);
        for (std::size_t k = 0; k < cycles.size(); ++k)
            lanes[cycles[k].lane].end_cycle(cycles[k].report, qualities[k], is_stopped);
    }
    for (const Restarting& lane : lanes) lane.restore_best();
}

}  // namespace krylith
