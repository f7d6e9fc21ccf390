#pragma once

#include "solver/matrix/host_matrix.hpp"

namespace krylith {

struct IlutSettings {
    double drop_tolerance = 1e-4;         // raised for as long as the budget is short
    double most_entries = most_per_rank;  // in L and U together; the diagonal is stored even beyond it
};

// Threshold ILU of an ordered matrix that is scaled so that its diagonal and its largest entries are
// about 1. The result holds L, without its unit diagonal, and U, with a nonzero diagonal in every row.
HostMatrix factor_ilut(const HostMatrix& A, const IlutSettings& settings);

}  // namespace krylith
