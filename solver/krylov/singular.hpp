#pragma once

#include <optional>

#include "solver/krylov/side_solver.hpp"

// Showing that a matrix is singular. All collective.
namespace krylith {

using NullVector = std::optional<Array<double>>;

// |A v| over the norm of |A||v|, with every row counting alike.
double cancellation(const SideSolver& solver, std::span<const double> v);
// Whether a few roundings of A's entries could make A v zero.
bool is_null_vector(const SideSolver& solver, std::span<const double> v);
// Whether that holds of a constant v, as when a pressure or a potential has no reference.
bool maps_constants_to_zero(const Equilibration& equilibration);

// Solves A v = 0 from `start`, or from random values. What is left is a null vector, or next to nothing.
NullVector find_null_vector(const SideSolver& solver, std::span<const double> start);
NullVector find_null_vector(const SideSolver& solver);

}  // namespace krylith
