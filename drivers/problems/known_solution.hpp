#pragma once

#include <string>
#include <vector>

#include "solver/matrix/system.hpp"

// A right-hand side for a matrix that comes without one.
namespace krylith {

// Throws an input error for a matrix that is empty or not square.
void require_square(const std::string& name, const RowBlock& A);

// This rank's part of x_true[i] = 1 + sin(i)/2, and of the product with it. It is real, but in pairs for
// a complex system.
std::vector<double> own_x_true(const Partition& rows, int parts = 1);
Vectors product_with_x_true(const RowBlock& A, int threads);

}  // namespace krylith
