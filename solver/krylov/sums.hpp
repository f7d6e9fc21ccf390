#pragma once

#include <span>

#include "solver/matrix/operator.hpp"

// Sums over all ranks, of vectors split as A's rows are. On a reproducible device, their bits do not depend
// on the ranks or the threads.
namespace krylith {

double length(const Operator<double>& A, std::span<const double> x);

// Always order-independent.
double dot(const Operator<double>& A, std::span<const double> x, std::span<const double> y);
// The same for use within a cycle, and only there: it agrees on no errors.
double exact_dot(const Operator<double>& A, std::span<const double> x, std::span<const double> y);

}  // namespace krylith
