#include "solver/krylov/error_estimate.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/dominance.hpp"
#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/krylov/singular.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

using EstimateBasis = ErrorEstimate::Basis;
using Sizes = ErrorEstimator::Sizes;

constexpr double most_regular = 1e12;  // a larger solution of a probe may be a null vector
constexpr GlobalIndex most_cheap_entries = 100'000;

std::pair<double, double> length_and_largest(DistributedMatrix<double>& A, std::span<const double> x) {
    const Norm all = A.comm().merged(norm(A.device(), x));
    return {A.device().is_reproducible() ? length(A, x) : all.value(), all.largest.value};
}

Sizes sizes_of(const SideSolver& solver, std::span<const double> x) {
    const auto given = length_and_largest(solver.A, x);
    const auto in_units = solver.equilibration.has_units()
                              ? length_and_largest(solver.A, solver.equilibration.in_units(x))
                              : given;
    return {given.first, given.second, in_units.first, in_units.second};
}

double root_of_rows(const SideSolver& solver) {
    return std::sqrt(static_cast<double>(solver.A.rows().total()));
}

// The residual, and what rounding A and b may have done to it.
void perturbation_of(DistributedMatrix<double>& A, std::span<const double> b, std::span<const double> x,
                     std::span<double> r) {
    A.multiply(x, r, -1, b.data());
    add_rounding_noise(A.device(), A.local(), A.with_halo(x), b.data(), A.rows().first(), r.data());
}

Array<double> equilibrated_product(const SideSolver& solver, std::span<const double> y) {
    Array<double> product(solver.A.device(), y.size());
    solver.A.comm().agree();
    solver.A.multiply(y, product);
    weigh<double, double, double>(solver.A.device(), solver.equilibration.row_weights(), product, product);
    return product;
}

// y.Ay for the equilibrated matrix: the Rayleigh quotient, not divided by y.y.
double quotient_of(const SideSolver& solver, std::span<const double> y) {
    const Array<double> product = equilibrated_product(solver, y);
    if (!solver.equilibration.has_units()) return dot(solver.A, y, product);
    return dot(solver.A, solver.equilibration.in_units(y), product);
}

// Whether every diagonal entry is a fair share of its row, and has the Rayleigh quotient's sign.
bool looks_definite(const RowShapes& shapes, double quotient) {
    return shapes.off_diagonal.value < 0.9 &&
           (quotient > 0 ? shapes.negative_diagonal : shapes.positive_diagonal).value == 0;
}

Halt solve_equilibrated(const SideSolver& solver, std::span<const double> rhs, std::span<double> y,
                        double tolerance) {
    Array<double> as_given = inverse_powers(solver.A.device(), solver.equilibration.row_weights(), 1);
    weigh<double, double, double>(solver.A.device(), as_given, rhs, as_given);
    return solver.solve(solver.equilibrated(as_given), y, tolerance);
}

// Diagonal dominance bounds the solution for any equilibrated right-hand side with entries of at most 1.
Sizes sizes_by_dominance(const SideSolver& solver) {
    const double largest = solver.equilibration.dominance_bound(), length = largest * root_of_rows(solver);
    return {length, largest, length, largest};
}

// The 2-norm does justice to an error that is spread out, and the largest entry to one in a few unknowns.
ErrorEstimate bound_from(const SideSolver& solver, const Sizes& y, std::span<const double> equilibrated,
                         const Sizes& x) {
    const auto [length, largest] = length_and_largest(solver.A, equilibrated);
    const double mean = length / root_of_rows(solver);
    return {EstimateBasis::sound, std::max(mean / x.length * y.length, largest / x.largest * y.largest),
            std::max(mean / x.length_in_units * y.length_in_units,
                     largest / x.largest_in_units * y.largest_in_units)};
}

ErrorEstimate bound_for_rounding(const SideSolver& solver, const Sizes& y, std::span<const double> b,
                                 std::span<const double> x, const Sizes& of_x) {
    Array<double> noise = solver.equilibrated(b).rounding_noise(x);
    weigh<double, double, double>(solver.A.device(), solver.equilibration.row_weights(), noise, noise);
    return bound_from(solver, y, noise, of_x);
}

// Solves A e = perturbation for the error e. The part left unsolved may be the one that A^-1 magnifies most,
// so the solve goes on until `bound`, scaled down to that part, is harmless.
std::optional<ErrorEstimate> solve_for_error(const SideSolver& solver, std::span<const double> perturbation,
                                             const Sizes& x, const ErrorEstimate& bound) {
    const Equations equations = solver.equilibrated(perturbation);
    const double size = equations.norm_of(perturbation);
    Array<double> error = zeros<double>(solver.A.device(), perturbation.size());
    const double reduction = std::clamp(0.5 * most_trusted_error / bound.worse(), 1e-12, 1e-3);
    const Quality reached = solver.solve(equations, error, reduction * size).best;
    // Even a looser solve gives the order of magnitude.
    if (!(reached.residual <= 0.1 * size) && !reached.at_floor) return {};
    const Sizes found = sizes_of(solver, error);
    const double unsolved = reached.at_floor || size == 0 ? 0 : bound.in_units * reached.residual / size;
    // The simulated rounding errs high, most of all in a single entry: hence the division by 3.
    return ErrorEstimate{EstimateBasis::sound, found.length / x.length,
                         std::max({found.largest / x.largest / 3, found.length_in_units / x.length_in_units,
                                   found.largest_in_units / x.largest_in_units, unsolved})};
}

// The error that rounding alone causes, with other random signs than those in perturbation_of().
std::optional<ErrorEstimate> solve_for_rounding(const SideSolver& solver, std::span<const double> b,
                                                std::span<const double> x, std::span<double> spare,
                                                const Sizes& of_x, const ErrorEstimate& bound) {
    DistributedMatrix<double>& A = solver.A;
    set_zero(A.device(), spare);
    add_rounding_noise(A.device(), A.local(), A.with_halo(x), b.data(), A.rows().total() + A.rows().first(),
                       spare.data());
    return solve_for_error(solver, spare, of_x, bound);
}

ErrorEstimate times(double factor, const ErrorEstimate& bound) {
    return {bound.basis, factor * bound.as_given, factor * bound.in_units};
}

}  // namespace

// The probe's right-hand side has three parts of like size. A constant excites the smoothest error, random
// values all others, and the answer's own residual whatever the iteration finds hardest.
ErrorEstimator::Probe ErrorEstimator::make_probe(const SideSolver& solver,
                                                 std::span<const double> perturbation, bool is_exact) {
    DistributedMatrix<double>& A = solver.A;
    const Device& device = A.device();
    const Index rows = A.rows().count();
    Array<double> rhs = sequence(device, rows, 1, 0), y(device, rows);
    fill_random<double>(device, y, A.rows().first(), 1);
    add_scaled<double, double>(device, 2, y, rhs);
    divide<double, double>(device, perturbation, length(A, perturbation), y);
    add_scaled<double, double>(device, std::copysign(root_of_rows(solver), dot(A, rhs, y)), y, rhs);
    set_zero(device, y);

    // If A were singular, the part of rhs outside its range would have a norm of about 1. So a much smaller
    // residual shows that A has an inverse.
    const bool is_cheap = is_exact || A.total_entries() <= most_cheap_entries;
    const double enough = is_cheap ? 1e-4 : 1e-3;
    const Halt halt = solve_equilibrated(solver, rhs, y, is_cheap ? 1e-6 : enough);
    Probe probe{.rhs = std::move(rhs),
                .sizes = sizes_of(solver, y),
                .generation = solver.equilibration.generation(),
                .iterations = halt.iterations};
    const bool is_huge = halt.best.at_floor || probe.sizes.largest_in_units > most_regular;
    if (is_huge || !halt.residual_met) {
        if (NullVector v = is_huge ? find_null_vector(solver, y) : find_null_vector(solver)) {
            probe.basis = EstimateBasis::singular;
            probe.y = std::move(*v);
            return probe;
        }
    }
    if (halt.best.residual <= enough || halt.best.at_floor) probe.basis = EstimateBasis::sound;
    probe.quotient = quotient_of(solver, y);
    probe.y = std::move(y);
    return probe;
}

// Updates the probe for new values, starting from its old solution. False if A may have become singular. A
// null vector that is positive or sparse would leave a residual of about 1 in some row; any other leaves that
// much only in the 2-norm.
bool ErrorEstimator::follow(Probe& probe, const SideSolver& solver, bool is_exact) {
    const bool definite = looks_definite(solver.equilibration.shapes(), probe.quotient);
    SideSolver brief = solver;
    brief.max_iters = probe.iterations + 5;
    // A singular matrix may by chance leave a residual under 1, so small matrices get a tighter tolerance.
    const double slack = solver.A.total_entries() <= most_cheap_entries ? 0.01 : 1;
    // Exact factors gain nothing from a start, which only costs passes over A.
    if (is_exact) {
        set_zero(solver.A.device(), probe.y);
        if (!solve_equilibrated(brief, probe.rhs, probe.y, slack * 0.03).residual_met) return false;
    }
    for (int round = 0; !is_exact; ++round) {
        Array<double> left = equilibrated_product(solver, probe.y);
        add_scaled<double, double>(solver.A.device(), -1, probe.rhs, left);
        const auto [length, largest] = length_and_largest(solver.A, left);
        if (largest <= slack * 0.25) break;
        if (round == 2 || !std::isfinite(length)) return false;
        if (!solve_equilibrated(brief, probe.rhs, probe.y, slack * (definite ? 0.1 * length / largest : 0.03))
                 .residual_met)
            return false;
    }
    probe.sizes = sizes_of(solver, probe.y);
    probe.quotient = quotient_of(solver, probe.y);
    solver.equilibration.drift_from_here();
    return probe.sizes.largest_in_units <= most_regular;
}

// Whether the old probe, updated if need be, still serves for A's present values.
bool ErrorEstimator::keep_up(Probe& probe, const SideSolver& solver, bool is_exact) const {
    if (probe.generation != solver.equilibration.generation()) return false;
    if (is_checked_) return true;
    if (probe.basis == EstimateBasis::singular) return is_null_vector(solver, probe.y);
    if (work_since_probe_ >= 30.0 * probe.iterations) return false;
    const double change = quotient_of(solver, probe.y) / probe.quotient;
    // A definite matrix's probe is mostly the mode nearest zero, so the quotient tells more.
    const RowShapes& shapes = solver.equilibration.shapes();
    const double most_change = looks_definite(shapes, probe.quotient) ? 2 : 1.25;
    if (shapes.drift.value < 0.1 && change > 1 / most_change && change < most_change) return true;
    return probe.basis == EstimateBasis::sound && change > 0.25 && follow(probe, solver, is_exact);
}

ErrorEstimate ErrorEstimator::estimate(const SideSolver& solver, std::span<const double> b,
                                       std::span<const double> x, std::span<double> spare, bool is_exact,
                                       bool always_sharpen) {
    const Equilibration& equilibration = solver.equilibration;
    const Sizes of_x = sizes_of(solver, x);
    if (of_x.length == 0) return times(length(solver.A, b) > 0 ? 1 : 0, {EstimateBasis::sound, 1, 1});
    perturbation_of(solver.A, b, x, spare);
    weigh<double, double, double>(solver.A.device(), equilibration.row_weights(), spare, spare);
    const std::span<const double> equilibrated = spare;
    const auto sharpen = [&](const ErrorEstimate& bound) {
        perturbation_of(solver.A, b, x, spare);
        return solve_for_error(solver, spare, of_x, bound);
    };

    if (equilibration.is_dominant()) {
        const ErrorEstimate bound = bound_from(solver, sizes_by_dominance(solver), equilibrated, of_x);
        if (bound.worse() <= most_trusted_error && !always_sharpen) return bound;
        return sharpen(bound).value_or(bound);
    }

    if (!probe_ || (always_sharpen && !is_checked_) || !keep_up(*probe_, solver, is_exact)) {
        probe_.reset();
        probe_ = make_probe(solver, equilibrated, is_exact);
        work_since_probe_ = 0;
        solver.equilibration.drift_from_here();
    }
    is_checked_ = true;
    Probe& probe = *probe_;
    if (probe.basis == EstimateBasis::singular) return {probe.basis};
    if (probe.basis == EstimateBasis::unknown) {
        const ErrorEstimate sharp = sharpen({.as_given = most_trusted_error}).value_or(ErrorEstimate{});
        return {probe.basis, sharp.as_given, sharp.in_units};
    }
    const ErrorEstimate bound = bound_from(solver, probe.sizes, equilibrated, of_x);
    if (!always_sharpen) {
        if (bound.worse() <= most_trusted_error) return bound;
        // Reuse the last ratio of sharp estimate to bound, if the result is well clear of the threshold.
        if (const std::optional<double> sharpness = probe.sharpness) {
            const ErrorEstimate cautious = times(std::max(10 * *sharpness, 0.03), bound);
            if (cautious.worse() <= most_trusted_error) return cautious;
            if (*sharpness * bound.worse() > 3 * most_trusted_error) return times(*sharpness, bound);
        }
    }
    std::optional<ErrorEstimate> sharp = sharpen(bound);
    if (!sharp) return bound;
    // The sharp estimate rests on one random sample of rounding errors, which may have been lucky. The probe
    // gives a second opinion.
    const ErrorEstimate by_rounding = bound_for_rounding(solver, probe.sizes, b, x, of_x);
    sharp->in_units = std::max(sharp->in_units, by_rounding.in_units / 10);
    // The probe's bound is too rough for a warning, above all in the user's units. Where the two disagree, a
    // third sample decides.
    if (sharp->worse() <= most_trusted_error && by_rounding.worse() > most_trusted_error) {
        const ErrorEstimate again =
            solve_for_rounding(solver, b, x, spare, of_x, by_rounding).value_or(by_rounding);
        sharp->as_given = std::max(sharp->as_given, again.as_given);
        sharp->in_units = std::max(sharp->in_units, again.in_units);
    }
    probe.sharpness = sharp->worse() / bound.worse();
    return *sharp;
}

}  // namespace krylith
