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
    return A.device().is_gpu() && A.comm().size() == 1 && small ? most_steps_ahead : 0;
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
      least_squares_(A.device(), restart, std::numeric_limits<T>::epsilon()) {
    if (M != nullptr) directions_.emplace(A.device(), A.rows().count(), flexible ? restart : 1);
    if (A.comm().size() > 1)
        shared_dots_ = Array<double>(A.device(), 2 * std::size_t(restart + 1) + 1, Memory::pinned);
}

template <class T>
StepReport Gmres<T>::iterate(CycleGoal goal, const StepObserver& on_step) {
    goal.steps = std::min(goal.steps, restart_);
    asked_to_stop_ = false;
    for (int j = 0, queued = 0;; ++j) {
        while (queued < goal.steps && queued <= j + steps_ahead_) queue_step(queued++, goal);
        const StepReport report = least_squares_.report(j);
        if (report.columns > j && !on_step(report.estimate)) asked_to_stop_ = true;
        if (report.end != CycleEnd::not_yet) return report;
    }
}

template <class T>
void Gmres<T>::queue_step(int j, CycleGoal& goal) {
    A_.multiply(preconditioned(basis_[j], flexible_ ? j : 0), basis_[j + 1],
                scale_);  // matvec, halo overlapped
    bool is_last = asked_to_stop_;
    if (shared_dots_.empty()) {
        basis_.dots(j, least_squares_.dots());
    } else {
        const auto dots = std::span<double>(shared_dots_).first(2 * std::size_t(j + 2) + 1);
        basis_.dots(j, dots.data());
        A_.device().wait();
        dots.back() = asked_to_stop_ ? 1 : 0;  // so that every rank ends the cycle at the same step
        A_.comm().sum_each_unchecked(dots);    // the step's one reduction
        is_last = dots.back() > 0;
        A_.device().copy(least_squares_.dots(), dots.data(), dots.size_bytes() - sizeof(double));
    }
    if (is_last) goal.steps = j + 1;
    least_squares_.step(j, goal.steps, goal.reduction);
    if (j + 1 < goal.steps) basis_.update(j, least_squares_.coefficients(), least_squares_.stop());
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
    M_->apply(x, (*directions_)[place]);
    return (*directions_)[place];
}

template class Gmres<double>;

}  // namespace krylith
