#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "kernels/portable/rows.hpp"
#include "kernels/portable/symmetry.hpp"
#include "solver/matrix/derived.hpp"
#include "solver/matrix/operator.hpp"

namespace krylith {

// The system that the cycles work on: L A R, where L and R permute and scale. A itself stays as the user
// gave it, and every answer is checked against it. Every call is collective.
class WorkingSystem {
public:
    explicit WorkingSystem(DistributedMatrix<double>& A) : given_(&A) {}

    // Of the given system; the arrays hold this rank's share.
    void scale(Scales scales);
    void rescale(Rescaling rescaling);
    // Moves row and column i to new_number[i]; this rank gets `old_rows`, which rise.
    void redistribute(Array<double> new_number, std::vector<GlobalIndex> old_rows);
    // Takes A's new values, on the device, through the same permutations and scalings. False if they
    // overflow.
    bool follow_values();

    // R^T A^T L^T, given A^T. Its follow_values() reads this system's matrix, so comes after this one's.
    WorkingSystem transposed(DistributedMatrix<double>& given_transposed) const;
    // For up to `count` vectors at once, in matrix() too. Does not communicate.
    void make_room(int count);

    DistributedMatrix<double>& matrix() const { return matrix_ ? *matrix_ : *given_; }
    bool is_as_given() const { return !matrix_; }
    // Empty unless it was redistributed.
    std::span<const GlobalIndex> old_rows() const {
        return move_ ? move_->old_rows : std::span<const GlobalIndex>();
    }
    // The matrix; or L f R, if there is a function f that stands for A.
    Operator<double> as_operator(const Apply& f);

    // working = L r, and x = R d. If the system is as given, the two may be the same vectors.
    void to_working(MultiVector<const double> r, MultiVector<double> working) const;
    void from_working(MultiVector<const double> d, MultiVector<double> x) const;
    // x += factor R d
    void add_correction(double factor, MultiVector<const double> d, MultiVector<double> x) const;

private:
    struct Move {
        Array<double> new_number;
        std::vector<GlobalIndex> old_rows;
    };

    void keep(Rescaling rescaling);
    bool scale_values();
    DistributedMatrix<double> transformed(DistributedMatrix<double>& A, bool scaled) const;

    DistributedMatrix<double>* given_;
    std::unique_ptr<DistributedMatrix<double>> matrix_, left_, right_;
    std::optional<Rescaling> rescaling_;
    bool is_only_scaled_ = false;  // then the two matrices share a pattern
    std::optional<Move> move_;
    DistributedMatrix<double>* untransposed_ =
        nullptr;                         // the working matrix that this one is the transpose of
    std::optional<ValueMap> value_map_;  // from that one's values, or else A's, to the working matrix's
    Array<double> before_f_, after_f_;
};

}  // namespace krylith
