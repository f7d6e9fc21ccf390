#include "solver/krylov/mixed_gmres.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/portable/vectors.hpp"

namespace krylith {

MixedGmres::MixedGmres(DistributedMatrix<double>& A, Preconditioner<double>* M, int restart, double scale)
    : A_(A), M_(M), restart_(restart), scale_(scale), vector_(A.device(), A.rows().count()) {
    make_single();
}

void MixedGmres::make_single() {
    Array<float> values(A_.device(), A_.values().size());
    divide<double, float>(A_.device(), A_.values(), 1 / scale_, values);
    const ProductKernel kernel = A_.uses_cusparse() ? ProductKernel::cusparse : ProductKernel::own;
    single_ = std::make_unique<Single>(Single{A_.with_values(std::move(values), kernel),
                                              M_ != nullptr ? M_->in_single_precision(scale_) : nullptr});
    single_->A.freeze();
    single_->gmres.emplace(single_->A, single_->M.get(), restart_, false, 1);
}

void MixedGmres::note_new_values() { single_.reset(); }

// If memory runs out on one rank, all drop what they built, so that the next solve finds them in step.
void MixedGmres::rebuild(const std::function<void()>& build) {
    try {
        A_.comm().collectively(build);
    } catch (...) {
        single_.reset();
        double_.reset();
        throw;
    }
}

void MixedGmres::go_over_to_double() {
    single_.reset();
    rebuild([&] { double_.emplace(A_, M_, restart_, false, scale()); });
}

void MixedGmres::learn_from(double verified) {
    // Half the digits claimed, or fewer: rounding has taken over.
    if (verified > std::sqrt(claimed_)) floor_ = verified;
    if (verified > 2 * claimed_) floor_ = std::max(floor_, verified);
    if (!(floor_ < 0.1)) go_over_to_double();
}

StepReport MixedGmres::iterate(CycleGoal goal, const StepObserver& on_step) {
    const Device& device = A_.device();
    if (!double_ && goal.last_reduction) learn_from(*goal.last_reduction);
    if (!double_) {
        if (!single_) rebuild([&] { make_single(); });
        divide<double, float>(device, vector_, 1, single_->gmres->residual());
        CycleGoal within_reach = goal;
        within_reach.reduction = std::max(goal.reduction, floor_);
        StepReport report = single_->gmres->iterate(within_reach, on_step);
        claimed_ = report.estimate;
        if (report.end == CycleEnd::target_met && claimed_ > goal.reduction)
            report.end = CycleEnd::out_of_steps;
        if (report.end != CycleEnd::overflow && report.columns > 0) return report;
        go_over_to_double();
    }
    copy(device, vector_, double_->residual());
    return double_->iterate(goal, on_step);
}

std::span<const double> MixedGmres::correction(int columns) {
    if (double_) return double_->correction(columns);
    // With M, the single-precision form works on scale A, and so returns the correction over scale.
    divide<float, double>(A_.device(), single_->gmres->correction(columns), M_ != nullptr ? 1 / scale_ : 1,
                          vector_);
    return vector_;
}

}  // namespace krylith
