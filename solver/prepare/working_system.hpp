#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/portable/rows.hpp"
#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// The system that the cycles work on: L A R, where L and R permute and scale. A itself stays as the user
// gave it, and every answer is checked against it. Every call is collective.
class WorkingSystem {
public:
    explicit WorkingSystem(DistributedMatrix<double>& A) : given_(&A) {}

    // Of the given system; the arrays hold this rank's share.
    void rescale(Rescaling rescaling);
    // Moves row and column i to new_number[i]; this rank gets `old_rows`, which rise.
    void redistribute(const Array<double>& new_number, const std::vector<GlobalIndex>& old_rows);

    DistributedMatrix<double>& matrix() const { return matrix_ ? *matrix_ : *given_; }
    bool is_as_given() const { return !matrix_; }

    // working = L r. They are the same vector if the system is as given.
    void to_working(std::span<const double> r, std::span<double> working) const;
    // x += factor R d
    void add_correction(double factor, std::span<const double> d, std::span<double> x) const;

private:
    DistributedMatrix<double>* given_;
    std::unique_ptr<DistributedMatrix<double>> matrix_, left_, right_;
};

}  // namespace krylith
