#pragma once

#include <span>

#include "kernels/portable/equilibration.hpp"
#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// Units for a matrix's unknowns and weights for its equations, under which every row has size 1 and no column
// is negligible. Answers are judged in them, so that small numbers count as much as large ones.
class Equilibration {
public:
    explicit Equilibration(DistributedMatrix<double>& A) : A_(A) {}

    // Call it before A's values change.
    void expect_new_values();
    void forget();
    // Makes what follows true of A's values. Collective.
    void bring_up_to_date();
    bool is_current() const { return is_current_; }

    // Rises when some row has changed its shape, and not only its size. Until then the units are kept.
    int generation() const { return generation_; }
    const RowShapes& shapes() const { return shapes_; }
    // The shapes' drift counts from the start of the generation, or from the latest call of this.
    void drift_from_here();
    std::span<const double> row_weights() const { return row_weights_; }
    // False if the unknowns' own units will do.
    bool has_units() const { return has_units_; }
    std::span<const double> inverse_units() const { return inverse_units_; }
    // x / units, and x *= units. No unit is over 1.
    Array<double> in_units(std::span<const double> x) const;
    void from_units(std::span<double> x) const;
    // The largest entry of the equilibrated matrix's inverse times ones is at most this. Infinite unless the
    // diagonal dominates (Varah, 1975).
    double dominance_bound() const;
    // Whether that bound is small enough to judge answers by, with no probe.
    bool is_dominant() const { return dominance_bound() < 1e3 && !has_units_; }

private:
    void weigh();
    void choose_units();

    DistributedMatrix<double>& A_;
    bool is_current_ = false, has_earlier_ = false, has_units_ = false;
    int generation_ = 0;
    double earlier_angle_ = 0;  // at most, between the generation's first values and earlier_
    RowShapes shapes_;
    Array<double> units_, inverse_units_, row_weights_;  // the first has the halo too
    Array<double> earlier_;                              // the values that drift counts from
};

}  // namespace krylith
