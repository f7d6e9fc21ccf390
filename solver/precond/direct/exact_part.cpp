#include "solver/precond/direct/exact_part.hpp"

#include <utility>

namespace krylith {

std::string ExactPart::factorise(DistributedMatrix<double> A, const Options& options, const Description& lu) {
    Options of_part = options;
    of_part.partition = Partitioning::rows;
    if (M_) {
        copy(A.device(), A.values(), A_->values());
        if (M_->refresh({*A_, of_part})) return "";
        M_.reset();
    }
    transposed_.reset();
    A_ = std::make_unique<DistributedMatrix<double>>(std::move(A));
    const Diagonal diagonal = assess_diagonal(*A_);
    Built<double> built =
        build<double>({.A = *A_, .options = of_part, .diagonal = diagonal},
                      {"transformed", {{"matching", diagonal.is_strong() ? "off" : "on"}}, {lu}});
    M_ = std::move(built.M);
    return built.flaw;
}

void ExactPart::prepare_transpose() {
    if (transposed_)
        transposed_->refresh(*A_);
    else
        transposed_.emplace(transpose_of(*A_));
    M_->prepare_transpose(transposed_->matrix());
}

}  // namespace krylith
