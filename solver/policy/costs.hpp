#pragma once

#include <string_view>

#include "solver/policy/facts.hpp"

// Forecasts, in seconds on a typical machine. They come from counts, never from a clock, and are good for
// comparing methods to within a factor of two or three.
namespace krylith {

// Work that takes longer is announced first.
inline constexpr double patient_seconds = 60;
// A budget for exact factors is in the host's operations. Fronts on a GPU may take this many times as many.
inline constexpr double gpu_speed_up = 20;

double seconds_to_iterate_once(std::string_view method, const MatrixFacts& A);
// Set-up and iterations, if the method suits the matrix.
double seconds_to_solve(std::string_view method, const MatrixFacts& A);
double seconds_to_match(const MatrixFacts& A);

// Analysis and factors. Without the graph's shape, it assumes no fill.
double seconds_for_exact_lu(const MatrixFacts& A);
// The budget, in the host's operations, that factorising in this time amounts to.
double flops_within(double seconds, const Resources& resources);

}  // namespace krylith
