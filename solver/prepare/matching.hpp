#pragma once

#include <vector>

#include "solver/matrix/host_matrix.hpp"
#include "solver/prepare/deficiency.hpp"

namespace krylith {

struct Matching {
    std::vector<Index> column_of_row;  // always a whole permutation
    // |row_scale[i] a_ij column_scale[j]| is at most 1, and is 1 on matched entries. The first gives way
    // where it would take extreme scales, as along a chain; the second in a structurally singular matrix.
    std::vector<double> row_scale, column_scale;
    Deficiency deficiency;
};

// The permutation with the largest product of |a_ij|, and its scalings (Duff and Koster, 2001).
// Zero entries count as absent, and ties go to the diagonal. The values must be finite.
// If the search proves long, as it can for a large matrix, it settles for matched entries that scale to
// at least 0.1, then 1e-4, and at last for any.
Matching match(const HostMatrix& A);

}  // namespace krylith
