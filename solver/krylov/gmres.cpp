#include "solver/krylov/gmres.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <krylith/options.hpp>

#include "kernels/basis.hpp"
#include "kernels/whole_cycle.hpp"

namespace krylith {
namespace {

// On a large system the host reads a step's report while the GPU is still in that step's update, so
// waiting is free. A small one finishes steps faster than the host can answer, so the host queues a
// fixed number ahead; those past the end of the cycle change nothing that is used.
template <class T>
int steps_ahead_for(const Operator<T>& A, const Preconditioner<T>* M) {
    const bool small =
        A.matrix() != nullptr && A.rows().total() < 1'000'000 && (M == nullptr || M->is_cheap());
    const bool host_waits = A.comm().size() > 1 && transport_of(A.comm(), A.device()) != Transport::nccl;
    return A.device().is_gpu() && !host_waits && small ? most_steps_ahead : 0;
}

bool is_running(const Cycle& cycle) { return cycle.report.end == CycleEnd::not_yet; }

// Where the basis is costly, GMRES restarts after short_cycle steps, until a cycle's mean reduction per step
// is worse than slow_step.
constexpr int short_cycle = 8;
constexpr double slow_step = 0.65;

// Under multigrid a long basis gains next to nothing. If the matrix's rows are short, reading the basis takes
// a fifth of the time, unless the system is so small that kernel launches dominate.
template <class T>
bool has_costly_basis(const Operator<T>& A, const Preconditioner<T>* M) {
    const GlobalIndex rows = A.rows().total();
    return M != nullptr && M->gains_steadily() && A.matrix() != nullptr &&
           A.matrix()->total_entries() <= 16 * rows && rows >= (A.device().is_gpu() ? 2'000'000 : 100'000);
}

}  // namespace

// One right-hand side's Krylov basis and least-squares problem.
template <class T>
class Gmres<T>::Lane {
public:
    Lane(const Gmres& gmres, int restart)
        : basis(gmres.system_.A.device(), gmres.system_.A.rows().count(), restart + 1),
          A_(gmres.system_.A),
          restart_(restart),
          flexible_(gmres.flexible_),
          least_squares_(A_.device(), restart_, std::numeric_limits<T>::epsilon()),
          reduction_(A_.comm(), A_.device(), least_squares_.sums(restart_ - 1).size()) {
        const Device& device = A_.device();
        const Preconditioner<T>* M = gmres.system_.M;
        if (M != nullptr) directions_.emplace(device, A_.rows().count(), flexible_ ? restart_ : 1);
        if (device.is_reproducible()) sizes_ = Array<double>(device, 2);
        if constexpr (built_with_cuda) {
            const T* diagonal = M != nullptr ? M->diagonal() : nullptr;
            if (gmres.steps_ahead_ == 0 || A_.comm().size() > 1 || device.is_reproducible() || flexible_ ||
                (M != nullptr && diagonal == nullptr) || A_.matrix()->uses_cusparse())
                return;
            const cuda::WholeCycle<T> cycle{A_.matrix()->local(),    diagonal,
                                            gmres.system_.scale,     basis.view(),
                                            least_squares_.arrays(), restart_};
            whole_cycle_space_ = Array<double>(device, cycle.workspace_needed(device));
            if (!whole_cycle_space_.empty()) whole_cycle_ = cycle;
        }
    }

    // Where M times basis vector j goes.
    std::span<T> direction(int j) { return directions_ ? (*directions_)[flexible_ ? j : 0] : std::span<T>(); }

    // Queues the rest of step j, once the product is in the basis.
    void orthogonalise(int j, const CycleGoal& goal) {
        take_dots(j);
        if (asked_to_stop) least_squares_.ask_to_end();
        reduction_.on_device(Reduction::sum, least_squares_.sums(j));
        least_squares_.step(j, goal.steps, goal.reduction);
        if (j + 1 < goal.steps) basis.update(j, least_squares_.coefficients(), least_squares_.stop());
    }

    // Waits for step j, and tells the cycle's observer.
    void report(int j, Cycle& cycle) {
        cycle.report = whole_cycle_ ? whole_cycle_->scalars.reports[j] : least_squares_.report(j);
        if (cycle.report.columns > j && !cycle.on_step(cycle.report.estimate)) asked_to_stop = true;
    }

    // After a single step, as with exact factors, M has already been applied to all that is combined.
    bool has_directions(int columns) const {
        return flexible_ || (directions_ && columns == 1 && steps == 1);
    }

    // The correction itself if has_directions(); otherwise the vector that M has yet to be applied to.
    std::span<const T> combine(int columns) {
        const double* weights = least_squares_.solve(columns, has_directions(columns));
        (has_directions(columns) ? *directions_ : basis).combine(columns, weights, basis[restart_]);
        return basis[restart_];
    }

    // A small system's cycle is one kernel, with the matrix held in the cache.
    bool has_whole_cycle() const { return whole_cycle_.has_value(); }
    void run_whole_cycle([[maybe_unused]] const CycleGoal& goal) {
        if constexpr (built_with_cuda)
            whole_cycle_->run(A_.device(), goal.steps, goal.reduction, whole_cycle_space_.data());
    }

    int most_steps() const { return restart_; }

    Basis<T> basis;
    bool asked_to_stop = false;
    bool has_been_slow = false;  // in this solve
    int steps = 0;               // queued in this cycle, unless it is one kernel

private:
    void take_dots(int j) {
        if (sizes_.empty()) return basis.dots(j, least_squares_.dots());
        basis.largest(j, sizes_.data());
        reduction_.on_device(Reduction::maximum, sizes_);
        basis.exact_dots(j, {sizes_.data(), static_cast<double>(A_.rows().total())}, least_squares_.dots());
    }

    const Operator<T>& A_;
    int restart_;
    bool flexible_;
    std::optional<Basis<T>> directions_;  // M times the basis if flexible, else room for one such vector
    LeastSquares least_squares_;
    Reduction reduction_;
    Array<double> sizes_;  // that bound exact sums
    std::optional<cuda::WholeCycle<T>> whole_cycle_;
    Array<double> whole_cycle_space_;
};

template <class T>
Gmres<T>::Gmres(const Preconditioned<T>& system, int restart, bool flexible)
    : system_(system),
      restart_(restart),
      flexible_(flexible && system.M != nullptr),
      steps_ahead_(steps_ahead_for(system.A, system.M)),
      first_restart_(restart <= Options{}.restart && has_costly_basis(system.A, system.M)
                         ? std::min(restart, short_cycle)
                         : restart) {
    Gmres::make_room(1);
}

template <class T>
Gmres<T>::~Gmres() = default;

template <class T>
void Gmres<T>::make_room(int lanes) {
    while (std::ssize(lanes_) < lanes) lanes_.push_back(std::make_unique<Lane>(*this, first_restart_));
}

template <class T>
std::span<T> Gmres<T>::residual(int lane) {
    return lanes_[lane]->basis[0];
}

// A solve's bits do not depend on whether an earlier one has made room for long cycles.
template <class T>
int Gmres<T>::steps_for(const Cycle& cycle) {
    std::unique_ptr<Lane>& lane = lanes_[cycle.lane];
    if (!cycle.goal.last_reduction) lane->has_been_slow = false;
    if (!lane->has_been_slow) return first_restart_;
    if (lane->most_steps() < restart_) {
        auto longer = system_.A.comm().collectively([&] { return std::make_unique<Lane>(*this, restart_); });
        copy(system_.A.device(), lane->basis[0], longer->basis[0]);
        longer->has_been_slow = true;
        system_.A.device().wait();
        lane = std::move(longer);
    }
    return restart_;
}

template <class T>
void Gmres<T>::iterate(std::span<Cycle> cycles) {
    const bool is_one_kernel = lanes_.front()->has_whole_cycle();
    for (Cycle& cycle : cycles) {
        cycle.goal.steps = std::min(cycle.goal.steps, steps_for(cycle));
        cycle.report = {};
        lanes_[cycle.lane]->asked_to_stop = false;
        lanes_[cycle.lane]->steps = 0;
        if (is_one_kernel) lanes_[cycle.lane]->run_whole_cycle(cycle.goal);
    }
    for (int j = 0, queued = 0; std::ranges::any_of(cycles, is_running); ++j) {
        while (!is_one_kernel && queued <= j + steps_ahead_) queue_step(queued++, cycles);
        for (Cycle& cycle : cycles)
            if (is_running(cycle)) lanes_[cycle.lane]->report(j, cycle);
    }
    for (const Cycle& cycle : cycles)
        if (cycle.report.estimate > std::pow(slow_step, cycle.report.columns))
            lanes_[cycle.lane]->has_been_slow = true;
}

template <class T>
void Gmres<T>::queue_step(int j, std::span<Cycle> cycles) {
    const auto takes_step = [j](const Cycle& cycle) { return is_running(cycle) && j < cycle.goal.steps; };
    MultiVector<const T> last;
    MultiVector<T> directions, next;
    for (const Cycle& cycle : cycles) {
        if (!takes_step(cycle)) continue;
        Lane& lane = *lanes_[cycle.lane];
        ++lane.steps;
        last.push_back(lane.basis[j]);
        directions.push_back(lane.direction(j));
        next.push_back(lane.basis[j + 1]);
    }
    if (last.count() == 0) return;
    system_.multiply(system_.precondition(last, directions), next);  // halo overlapped
    in_phase(system_.A.comm(), Phase::orthogonalisation, [&] {
        for (const Cycle& cycle : cycles)
            if (takes_step(cycle)) lanes_[cycle.lane]->orthogonalise(j, cycle.goal);
    });
}

template <class T>
MultiVector<const T> Gmres<T>::corrections(std::span<const Cycle> cycles) {
    MultiVector<const T> sums, found;
    MultiVector<T> room;
    for (const Cycle& cycle : cycles) {
        Lane& lane = *lanes_[cycle.lane];
        const std::span<const T> sum = lane.combine(cycle.report.columns);
        const bool is_done = system_.M == nullptr || lane.has_directions(cycle.report.columns);
        found.push_back(is_done ? sum : lane.direction(0));
        if (is_done) continue;
        sums.push_back(sum);
        room.push_back(lane.direction(0));
    }
    if (sums.count() > 0) system_.precondition(sums, room);
    return found;
}

template class Gmres<float>;
template class Gmres<double>;

}  // namespace krylith
