#pragma once

#include "io/input.hpp"
#include "solver/matrix/system.hpp"

// Harwell-Boeing files, and the Rutherford-Boeing matrices that have the same form.
namespace krylith::io {

bool is_harwell_boeing(const Input& input);

// The matrix, with any right-hand sides, guesses and solutions. `matrix_rows` is a length that another matrix
// vouches for. Collective; call it inside collectively().
System read_harwell_boeing(const Communicator& comm, const Input& input, int threads,
                           GlobalIndex matrix_rows = 0);

}  // namespace krylith::io
