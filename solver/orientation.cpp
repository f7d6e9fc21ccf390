#include "solver/orientation.hpp"

#include <utility>

#include <krylith/error.hpp>

namespace krylith {

Orientation::Orientation(DistributedMatrix<double>& given, Transpose transpose)
    : given_(given),
      copy_(transpose == Transpose::yes ? std::optional(transpose_of(given)) : std::nullopt),
      equilibration_(matrix()) {}

void Orientation::expect_new_values(Reuse reuse) {
    given_.comm().agree();  // or a refusal on another rank would be caught below
    try {
        given_.comm().collectively([&] {
            if (reuse == Reuse::nothing) equilibration_.forget();
            equilibration_.expect_new_values();
        });
    } catch (const Error&) {
        equilibration_.forget();
    }
}

void Orientation::note_new_values(Reuse reuse) {
    if (reuse == Reuse::nothing) past_solutions_.keep_latest(0);
    estimator_.note_new_values();
    is_copy_stale_ = true;
}

void Orientation::bring_up_to_date() {
    if (copy_ && is_copy_stale_) given_.comm().collectively([&] { copy_->refresh(given_); });
    is_copy_stale_ = false;
}

ErrorEstimator& Orientation::estimator(int upheavals) {
    if (std::exchange(upheavals_, upheavals) != upheavals) estimator_.forget();
    return estimator_;
}

}  // namespace krylith
