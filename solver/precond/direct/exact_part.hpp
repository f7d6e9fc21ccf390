#pragma once

#include <memory>
#include <optional>

#include "solver/core/registry.hpp"
#include "solver/matrix/derived.hpp"

namespace krylith {

// The direct solver for a matrix that another method has made, such as a subdomain or a coarse level. It
// keeps that matrix, and matches and scales it as `--precond lu` would. Calls are collective, as a
// Preconditioner's are.
class ExactPart {
public:
    // `lu` describes the factors. Returns their flaw, if they have one. A later call brings new values on the
    // same pattern.
    std::string factorise(DistributedMatrix<double> A, const Options& options, const Description& lu);

    void solve(MultiVector<const double> b, MultiVector<double> x, Transpose transpose) {
        M_->apply(b, x, transpose);
    }
    void make_room(int vectors) { M_->make_room(vectors); }
    void prepare_transpose();

    GlobalIndex entries() const { return M_->entries(); }
    double refresh_work() const { return M_->refresh_work(); }

private:
    std::unique_ptr<DistributedMatrix<double>> A_;
    std::optional<DerivedMatrix> transposed_;
    std::unique_ptr<Preconditioner<double>> M_;
};

}  // namespace krylith
