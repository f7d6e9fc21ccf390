#pragma once

#include <optional>

#include "solver/krylov/side_solver.hpp"

namespace krylith {

inline constexpr double most_trusted_error = 1e-4;

// Of |x - exact solution| / |x|, from what the residual, and the rounding of A and b, can do to x.
struct ErrorEstimate {
    enum class Basis { sound, singular, unknown };

    Basis basis = Basis::unknown;  // whether A could be shown to have an inverse, or none
    double as_given = 0;
    double in_units = 0;  // the worst by other measures: the equilibration's units, and the largest entry

    double worse() const { return as_given > in_units ? as_given : in_units; }
};

// A probe, one solve with a random right-hand side, shows how much A's inverse magnifies. That bounds the
// error of any answer for a few passes over the matrix, and is carried along as A changes. Only a bound
// that is too large to trust is sharpened, by solving for the error itself.
class ErrorEstimator {
public:
    void note_new_values() { is_checked_ = false; }
    // The solves' own work, in iterations. A probe is repeated for new values once it would add a thirtieth.
    void note_work(double iterations) { work_since_probe_ += iterations; }
    void forget() { probe_.reset(); }

    // `is_exact`: the preconditioner is an exact inverse. Collective.
    ErrorEstimate estimate(const SideSolver& solver, std::span<const double> b, std::span<const double> x,
                           std::span<double> spare, bool is_exact, bool always_sharpen);

    // Of a vector, as given and in units.
    struct Sizes {
        double length, largest, length_in_units, largest_in_units;
    };

private:
    struct Probe {
        ErrorEstimate::Basis basis = ErrorEstimate::Basis::unknown;
        Array<double> rhs;  // equilibrated
        Array<double> y;    // its solution, or a null vector
        Sizes sizes{};
        double quotient = 0;  // Rayleigh's, of y
        int generation = 0, iterations = 0;
        std::optional<double> sharpness;  // the last sharp estimate over its bound
    };

    static Probe make_probe(const SideSolver& solver, std::span<const double> perturbation, bool is_exact);
    static bool follow(Probe& probe, const SideSolver& solver, bool is_exact);
    bool keep_up(Probe& probe, const SideSolver& solver, bool is_exact) const;

    std::optional<Probe> probe_;
    bool is_checked_ = false;  // against the present values
    double work_since_probe_ = 0;
};

}  // namespace krylith
