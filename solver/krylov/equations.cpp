#include "solver/krylov/equations.hpp"

#include <cmath>

#include "kernels/portable/residual.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

// Infinite unless x and its norm are finite.
double largest_entry_of(const Operator<double>& A, std::span<const double> x) {
    const double largest = A.comm().max(largest_size(A.device(), x));
    const bool overflows = largest > 1e290 && !std::isfinite(A.comm().merged(norm(A.device(), x)).value());
    return overflows ? INFINITY : largest;
}

InUnits in_units_of(const Equations& equations, std::span<const double> x) {
    const Equilibration* equilibration = equations.equilibration;
    if (equilibration == nullptr || !equilibration->has_units()) return {};
    return {equilibration->row_weights().data(),
            equations.A.comm().max(largest_size(equations.A.device(), x, equilibration->inverse_units()))};
}

// Where x is zero, or A is a function.
Quality without_entries(const Candidate& candidate, bool is_zero) {
    const Operator<double>& A = candidate.equations.A;
    const std::span<const double> b = candidate.equations.b;
    if (is_zero) {
        copy(A.device(), b, candidate.r);
        const double size = length(A, b);
        return {size, size > 0 ? 1.0 : 0.0};
    }
    A.multiply(candidate.x, candidate.r, -1);
    add_scaled(A.device(), 1, b, candidate.r);
    const double size = length(A, candidate.r);
    return {size, size / length(A, b)};  // with no entries to tell more from
}

std::vector<Quality> by_entries(DistributedMatrix<double>& A, std::vector<ResidualTerms> terms) {
    const Device& device = A.device();
    const std::size_t rows = A.rows().count();
    std::vector<Quality> qualities;
    // On one rank there are no halos, so all the vectors can share one pass over the matrix.
    if (A.comm().size() == 1 && !device.is_reproducible()) {
        for (const ResidualSize& size : measure_residuals(device, A.local(), terms))
            qualities.push_back({size.norm.value(), size.backward_error.value});
        return qualities;
    }
    // Reproducible runs keep each row's residual, to take the norm with an order-independent sum.
    Array<double> measured(device, device.is_reproducible() ? rows : 0);
    A.comm().agree();
    for (const ResidualTerms& one : terms) {
        const ResidualSize size =
            A.comm().merged(measure_residual(device, A.local(), A.with_halo({one.x, rows}), one.x_largest,
                                             one.b, one.r, measured.data(), one.in_units));
        qualities.push_back(
            {device.is_reproducible() ? length(A, measured) : size.norm.value(), size.backward_error.value});
    }
    return qualities;
}

// Applies the user's row weights, and finds whether the residual is down to what rounding x would leave.
Quality completed(const Candidate& candidate, Quality quality) {
    const Equations& equations = candidate.equations;
    quality.working_residual = quality.residual;
    if (equations.weights && std::isfinite(quality.residual))
        quality.residual = equations.norm_of(candidate.r);
    if (quality.backward_error <= 1e-9 && !candidate.stopping.residual_met(quality))
        quality.at_floor = equations.A.matrix() != nullptr
                               ? quality.residual <= 4 * equations.rounding_floor(candidate.x)
                               : quality.backward_error <= 16 * 0x1p-52;
    return quality;
}

}  // namespace

double Equations::norm_of(std::span<const double> residual) const {
    if (!weights) return length(A, residual);
    Array<double> weighted(A.device(), residual.size());
    weigh<double, double, double>(A.device(), *weights, residual, weighted);
    return length(A, weighted);
}

Array<double> Equations::rounding_noise(std::span<const double> x) const {
    Array<double> noise = zeros<double>(A.device(), x.size());
    A.comm().agree();
    add_rounding_noise(A.device(), A.matrix()->local(), A.matrix()->with_halo(x), b.data(), A.rows().first(),
                       noise.data());
    return noise;
}

std::vector<Quality> true_residuals(std::span<const Candidate> candidates) {
    const Operator<double>& A = candidates.front().equations.A;
    std::vector<Quality> qualities(candidates.size());
    std::vector<ResidualTerms> terms;
    std::vector<std::size_t> places;
    for (std::size_t k = 0; k < candidates.size(); ++k) {
        const auto& [equations, x, r, stopping] = candidates[k];
        const double largest = largest_entry_of(A, x);
        if (std::isinf(largest)) continue;
        if (largest == 0 || A.matrix() == nullptr) {
            qualities[k] = completed(candidates[k], without_entries(candidates[k], largest == 0));
        } else {
            terms.push_back({x.data(), largest, equations.b.data(), r.data(), in_units_of(equations, x)});
            places.push_back(k);
        }
    }
    if (places.empty()) return qualities;
    const std::vector<Quality> measured = by_entries(*A.matrix(), std::move(terms));
    for (std::size_t k = 0; k < places.size(); ++k)
        qualities[places[k]] = completed(candidates[places[k]], measured[k]);
    return qualities;
}

}  // namespace krylith
