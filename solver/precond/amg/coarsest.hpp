#pragma once

#include <optional>

#include "solver/precond/direct/exact_part.hpp"

namespace krylith {

inline constexpr GlobalIndex most_inverted_rows = 80;

// Solves multigrid's last level exactly: by its dense inverse if it is small, and else by the direct solver.
// For a singular matrix, it solves any system that has a solution. Calls are collective, as a
// Preconditioner's are.
template <class T>
class CoarsestSolver {
public:
    // Returns a flaw, such as that it would take over `most_flops`. A later call brings new values.
    std::string factorise(DistributedMatrix<T>& A, const Options& options, double most_flops);

    void solve(MultiVector<const T> b, MultiVector<T> x, Transpose transpose);
    void make_room(int vectors);
    void prepare_transpose();
    GlobalIndex entries() const { return factors_ ? factors_->entries() : 0; }

private:
    std::optional<Device> device_;
    std::optional<DistributedMatrix<T>> inverse_, transposed_;
    std::optional<ExactPart> factors_;
    MultiArray<double> b_, x_;  // for the factors
};

}  // namespace krylith
