#include "solver/krylov/mixed_gmres.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace krylith {

MixedGmres::MixedGmres(const Preconditioned<double>& system, int restart, double scale)
    : system_(system),
      restart_(restart),
      scale_(scale),
      vectors_(system.A.device(), system.A.rows().count()) {
    make_single();
}

void MixedGmres::make_single() {
    DistributedMatrix<double>& A = *system_.A.matrix();
    Array<float> values(A.device(), A.values().size());
    divide<double, float>(A.device(), A.values(), 1 / scale_, values);
    const ProductKernel kernel = A.uses_cusparse() ? ProductKernel::cusparse : ProductKernel::own;
    single_ = std::make_unique<Single>(
        Single{A.with_values(std::move(values), kernel),
               system_.M != nullptr ? system_.M->in_single_precision(scale_) : nullptr});
    single_->A.freeze();
    if (single_->M && system_.transpose == Transpose::yes) single_->M->prepare_transpose(single_->A);
    single_->gmres = std::make_unique<Gmres<float>>(
        Preconditioned<float>{single_->A, single_->M.get(), system_.transpose}, restart_, false);
    make_room(lanes_);
}

void MixedGmres::make_room(int lanes) {
    vectors_.make_room(system_.A.device(), lanes);
    if (double_) double_->make_room(lanes);
    if (single_) {
        single_->A.make_room(lanes);
        if (single_->M) single_->M->make_room(lanes);
        single_->gmres->make_room(lanes);
    }
    lanes_ = std::max(lanes_, lanes);
}

// If memory runs out on one rank, all drop what they built, so that the next solve finds them in step.
void MixedGmres::rebuild(const std::function<void()>& build) {
    try {
        system_.A.comm().collectively(build);
    } catch (...) {
        single_.reset();
        double_.reset();
        throw;
    }
}

void MixedGmres::go_over_to_double() {
    single_.reset();
    rebuild([&] { double_.emplace(system_, restart_, false).make_room(lanes_); });
}

void MixedGmres::learn_from(double claimed, double verified) {
    // Half the digits claimed, or fewer: rounding has taken over.
    if (verified > std::sqrt(claimed)) floor_ = verified;
    if (verified > 2 * claimed) floor_ = std::max(floor_, verified);
    if (!(floor_ < 0.1)) go_over_to_double();
}

// False if single precision gets some lane nowhere.
bool MixedGmres::iterate_in_single(std::span<Cycle> cycles) {
    if (!single_) rebuild([&] { make_single(); });
    std::array<double, most_vectors> wanted{};
    for (Cycle& cycle : cycles) {
        divide<double, float>(system_.A.device(), residual(cycle.lane), 1,
                              single_->gmres->residual(cycle.lane));
        wanted[cycle.lane] = std::exchange(cycle.goal.reduction, std::max(cycle.goal.reduction, floor_));
    }
    single_->gmres->iterate(cycles);
    for (Cycle& cycle : cycles) {
        cycle.goal.reduction = wanted[cycle.lane];
        claimed_[cycle.lane] = cycle.report.estimate;
        if (cycle.report.end == CycleEnd::target_met && cycle.report.estimate > cycle.goal.reduction)
            cycle.report.end = CycleEnd::out_of_steps;
    }
    return std::ranges::all_of(cycles, [](const Cycle& cycle) {
        return cycle.report.end != CycleEnd::overflow && cycle.report.columns > 0;
    });
}

void MixedGmres::iterate(std::span<Cycle> cycles) {
    for (const Cycle& cycle : cycles)
        if (!double_ && cycle.goal.last_reduction)
            learn_from(claimed_[cycle.lane], *cycle.goal.last_reduction);
    if (!double_) {
        if (iterate_in_single(cycles)) return;
        go_over_to_double();
    }
    for (const Cycle& cycle : cycles)
        copy(system_.A.device(), residual(cycle.lane), double_->residual(cycle.lane));
    double_->iterate(cycles);
}

MultiVector<const double> MixedGmres::corrections(std::span<const Cycle> cycles) {
    if (double_) return double_->corrections(cycles);
    MultiVector<double> found;
    for (const Cycle& cycle : cycles) found.push_back(residual(cycle.lane));
    // With M, the single-precision form works on scale A, and so returns the correction over scale.
    divide_all<float, double>(system_.A.device(), single_->gmres->corrections(cycles),
                              system_.M != nullptr ? 1 / scale_ : 1, found);
    return found;
}

}  // namespace krylith
