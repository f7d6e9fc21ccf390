#pragma once

#include <optional>

#include "solver/krylov/side_solver.hpp"

// Showing that a matrix is singular, and what can still be had from one. All collective.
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

// Cycles that aim below the least residual pile a null vector into x, until its rounding drowns the rest.
// This aims lower in small steps, takes that vector out after each, and stops at the tolerance or when they
// fail.
Array<double> approach_least_residual(const SideSolver& solver, const Equations& equations,
                                      std::span<const double> null_vector, const Stopping& stopping);

}  // namespace krylith
