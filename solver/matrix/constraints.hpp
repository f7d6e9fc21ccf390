#pragma once

#include <optional>
#include <span>

#include "solver/matrix/distributed_matrix.hpp"
#include "solver/matrix/index_set.hpp"

namespace krylith {

// The rows of [D C] in [F G; D C].
struct Constraints {
    Array<double> sides;  // on the device: 1 for those, and 0 for the others
    bool are_whole_fields = false;
};

// Finds them whatever their order and units, and whether or not C is zero. Empty if A is not of that form.
// The rows of each field may be given, and are used if they agree with what is found. Collective.
std::optional<Constraints> find_constraints(DistributedMatrix<double>& A, std::span<const IndexSet> fields);

// For each row, the sum of its positive a_ij a_ji / (a_ii a_jj), which is large in a field that diffuses.
// Collective.
Array<double> cohesion(DistributedMatrix<double>& A);

// 0 or 1 for each row, where two fields oppose each other and neither is the constraint. It spreads from the
// first row, with a pass over the matrix for each layer of neighbours. Empty if A is not so. Collective.
std::optional<Array<double>> opposite_sides(DistributedMatrix<double>& A);

}  // namespace krylith
