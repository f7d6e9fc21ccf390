#pragma once

#include <optional>

#include "solver/core/settings.hpp"
#include "solver/krylov/error_estimate.hpp"
#include "solver/krylov/past_solutions.hpp"
#include "solver/matrix/derived.hpp"

namespace krylith {

// The matrix or its transpose, with what has been learnt of it for guessing and judging answers.
class Orientation {
public:
    // For the transpose it makes a copy. Collective.
    Orientation(DistributedMatrix<double>& given, Transpose transpose);

    // Around a change of the given matrix's values. The first is collective.
    void expect_new_values(Reuse reuse);
    void note_new_values(Reuse reuse);
    // The copy takes new values only when it is next used, which this comes before. Collective.
    void bring_up_to_date();

    Transpose transpose() const { return copy_ ? Transpose::yes : Transpose::no; }
    DistributedMatrix<double>& matrix() { return copy_ ? copy_->matrix() : given_; }
    // Null for the matrix as given.
    DistributedMatrix<double>* transposed() { return copy_ ? &copy_->matrix() : nullptr; }
    Equilibration& equilibration() { return equilibration_; }
    // It starts afresh if the ladder's count of upheavals has risen.
    ErrorEstimator& estimator(int upheavals);
    void forget_estimate() { estimator_.forget(); }
    PastSolutions& past_solutions() { return past_solutions_; }

private:
    DistributedMatrix<double>& given_;
    std::optional<DerivedMatrix> copy_;
    bool is_copy_stale_ = false;
    Equilibration equilibration_;
    ErrorEstimator estimator_;
    PastSolutions past_solutions_;
    int upheavals_ = 0;
};

}  // namespace krylith
