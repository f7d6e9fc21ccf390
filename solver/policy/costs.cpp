#include "solver/policy/costs.hpp"

#include <cmath>

#include "solver/core/registry.hpp"

namespace krylith {
namespace {

// Seconds for each.
struct Rates {
    double product_entry, setup_entry, krylov_row, launch;
    double analysed_entry, analysed_row, factor_entry, factor_flop;
    double least_factorisation =
        0;  // a small matrix is analysed by few cores, and waits at each level of fronts
};

// Memory and the serial parts keep threads and ranks from adding up.
double speed_up(int cores) { return std::pow(cores, 0.65); }

// The iteration uses every rank, but exact factors are made by one.
Rates rates_of(const Resources& resources) {
    if (resources.has_gpu)
        return {5e-12 / resources.ranks,
                1.25e-11 / resources.ranks,
                1e-10 / resources.ranks,
                5e-6,
                1e-8,
                8e-8,
                3e-10,
                1e-13,
                1.2e-2};
    const double all = speed_up(resources.ranks * resources.threads), one = speed_up(resources.threads);
    return {1e-9 / all, 1e-9 / all, 2e-8 / all, 0, 8e-8 / one, 4e-7 / one, 2e-8 / one, 2e-11 / one};
}

}  // namespace

double seconds_to_iterate_once(std::string_view method, const MatrixFacts& A) {
    const Rates rates = rates_of(A.resources);
    const Effort& effort = factory_of(method).effort;
    return effort.iteration * rates.product_entry * static_cast<double>(A.entries) +
           rates.krylov_row * static_cast<double>(A.rows) + effort.launches * rates.launch;
}

double seconds_to_solve(std::string_view method, const MatrixFacts& A) {
    const Effort& effort = factory_of(method).effort;
    const Rates rates =
        rates_of(effort.is_set_up_by_one_thread ? Resources{.ranks = A.resources.ranks} : A.resources);
    return effort.setup * rates.setup_entry * static_cast<double>(A.entries) +
           effort.iterations * seconds_to_iterate_once(method, A);
}

double seconds_to_match(const MatrixFacts& A) {
    return (A.resources.has_gpu ? 2e-8 : 1e-7) * static_cast<double>(A.entries);
}

double seconds_for_exact_lu(const MatrixFacts& A) {
    const Rates rates = rates_of(A.resources);
    const GraphShape shape = A.shape.value_or(GraphShape{});
    // Complex factors take about half as much of everything as those of the real form would.
    return rates.least_factorisation +
           (A.is_complex ? 0.5 : 1) *
               (rates.analysed_entry * static_cast<double>(A.entries) +
                rates.analysed_row * static_cast<double>(A.rows) + rates.factor_entry * shape.factor_entries +
                rates.factor_flop * shape.factor_flops);
}

double flops_within(double seconds, const Resources& resources) {
    return seconds / rates_of(resources).factor_flop / (resources.has_gpu ? gpu_speed_up : 1);
}

}  // namespace krylith
