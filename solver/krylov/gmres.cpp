#include "solver/krylov/gmres.hpp"

#include <algorithm>
#include <limits>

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

}  // namespace

template <class T>
Gmres<T>::Gmres(const Operator<T>& A, Preconditioner<T>* M, int restart, bool flexible, T scale)
    : A_(A),
      M_(M),
      restart_(restart),
      flexible_(flexible && M != nullptr),
      scale_(scale),
      steps_ahead_(steps_ahead_for(A, M)),
      basis_(A.device(), A.rows().count(), restart + 1),
      least_squares_(A.device(), restart, std::numeric_limits<T>::epsilon()),
      reduction_(A.comm(), A.device(), least_squares_.sums(restart - 1).size()) {
    if (M != nullptr) directions_.emplace(A.device(), A.rows().count(), flexible ? restart : 1);
    if (A.device().is_reproducible()) sizes_ = Array<double>(A.device(), 2);
    if constexpr (built_with_cuda) {
        const T* diagonal = M != nullptr ? M->diagonal() : nullptr;
        if (steps_ahead_ == 0 || A.comm().size() > 1 || A.device().is_reproducible() || flexible_ ||
            (M != nullptr && diagonal == nullptr) || A.matrix()->uses_cusparse())
            return;
        const cuda::WholeCycle<T> cycle{A.matrix()->local(),     diagonal, scale, basis_.view(),
                                        least_squares_.arrays(), restart};
        whole_cycle_space_ = Array<double>(A.device(), cycle.workspace_needed(A.device()));
        if (!whole_cycle_space_.empty()) whole_cycle_ = cycle;
    }
}

template <class T>
StepReport Gmres<T>::iterate(CycleGoal goal, const StepObserver& on_step) {
    goal.steps = std::min(goal.steps, restart_);
    asked_to_stop_ = false;
    if (whole_cycle_) run_whole_cycle(goal);
    for (int j = 0, queued = whole_cycle_ ? goal.steps : 0;; ++j) {
        while (queued < goal.steps && queued <= j + steps_ahead_) queue_step(queued++, goal);
        const StepReport report = whole_cycle_ ? whole_cycle_->scalars.reports[j] : least_squares_.report(j);
        if (report.columns > j && !on_step(report.estimate)) asked_to_stop_ = true;
        if (report.end != CycleEnd::not_yet) return report;
    }
}

template <class T>
void Gmres<T>::queue_step(int j, const CycleGoal& goal) {
    const std::span<const T> direction = preconditioned(basis_[j], flexible_ ? j : 0);
    in_phase(A_.comm(), Phase::matvec,
             [&] { A_.multiply(direction, basis_[j + 1], scale_); });  // halo overlapped
    in_phase(A_.comm(), Phase::orthogonalisation, [&] {
        take_dots(j);
        if (asked_to_stop_) least_squares_.ask_to_end();
        reduction_.on_device(Reduction::sum, least_squares_.sums(j));
        least_squares_.step(j, goal.steps, goal.reduction);
        if (j + 1 < goal.steps) basis_.update(j, least_squares_.coefficients(), least_squares_.stop());
    });
}

template <class T>
void Gmres<T>::run_whole_cycle([[maybe_unused]] const CycleGoal& goal) {
    if constexpr (built_with_cuda)
        whole_cycle_->run(A_.device(), goal.steps, goal.reduction, whole_cycle_space_.data());
}

template <class T>
void Gmres<T>::take_dots(int j) {
    if (sizes_.empty()) return basis_.dots(j, least_squares_.dots());
    basis_.largest(j, sizes_.data());
    reduction_.on_device(Reduction::maximum, sizes_);
    basis_.exact_dots(j, {sizes_.data(), static_cast<double>(A_.rows().total())}, least_squares_.dots());
}

template <class T>
std::span<const T> Gmres<T>::correction(int columns) {
    const double* weights = least_squares_.solve(columns, flexible_);
    const std::span<T> sum = basis_[restart_];
    (flexible_ ? *directions_ : basis_).combine(columns, weights, sum);
    return flexible_ ? sum : preconditioned(sum, 0);
}

template <class T>
std::span<const T> Gmres<T>::preconditioned(std::span<const T> x, int place) {
    if (M_ == nullptr) return x;
    in_phase(A_.comm(), Phase::preconditioner, [&] { M_->apply(x, (*directions_)[place]); });
    return (*directions_)[place];
}

template class Gmres<float>;
template class Gmres<double>;

}  // namespace krylith
