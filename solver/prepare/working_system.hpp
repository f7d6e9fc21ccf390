#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/portable/rows.hpp"
#include "solver/matrix/operator.hpp"

namespace krylith {

// The system that the cycles work on: L A R, where L and R permute and scale. A itself stays as the user
// gave it, and every answer is checked against it. Every call is collective.
class WorkingSystem {
public:
    explicit WorkingSystem(DistributedMatrix<double>& A) : given_(&A) {}

    // Of the given system; the arrays hold this rank's share.
    void rescale(Rescaling rescaling);
    // Moves row and column i to new_number[i]; this rank gets `old_rows`, which rise.
    void redistribute(Array<double> new_number, std::vector<GlobalIndex> old_rows);
    // Takes A's new values, on the device, through the same permutations and scalings. False if they
    // overflow.
    bool follow_values();

    DistributedMatrix<double>& matrix() const { return matrix_ ? *matrix_ : *given_; }
    bool is_as_given() const { return !matrix_; }
    // The matrix; or L f R, if there is a function f that stands for A.
    Operator<double> as_operator(const Apply& f);

    // working = L r. They are the same vector if the system is as given.
    void to_working(std::span<const double> r, std::span<double> working) const;
    // x += factor R d
    void add_correction(double factor, std::span<const double> d, std::span<double> x) const;

private:
    struct Move {
        Array<double> new_number;
        std::vector<GlobalIndex> old_rows;
    };

    std::unique_ptr<DistributedMatrix<double>> transformed(Array<double> values, bool scaled) const;

    DistributedMatrix<double>* given_;
    std::unique_ptr<DistributedMatrix<double>> matrix_, left_, right_;
    std::optional<Rescaling> rescaling_;
    std::optional<Move> move_;
    std::unique_ptr<DistributedMatrix<double>> value_map_;  // from A's values to the working matrix's
    Array<double> before_f_, after_f_;
};

}  // namespace krylith
