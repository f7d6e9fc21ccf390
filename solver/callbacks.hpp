#pragma once

#include <string>

#include "solver/core/preconditioner.hpp"
#include "solver/matrix/intake.hpp"
#include "solver/matrix/operator.hpp"

namespace krylith {

// The caller's own functions; either may be empty. They see the caller's rows, order and units.
struct Callbacks {
    Apply multiply;      // in place of A, which then only serves to precondition
    Apply precondition;  // in place of the automatic choice

    bool is_matrix_free(const CheckedMatrix& A) const { return multiply && A.matrix.total_entries() == 0; }
};

// Within a cycle the other ranks could not hear of an exception. So the wrapped callback records its first
// exception in `failure`, and from then on fills y with NaN, which ends the cycles on all ranks.
Apply guarded(const Apply& callback, const char* name, const Device& device, std::string& failure);

std::unique_ptr<Preconditioner<double>> callers_preconditioner(Apply precondition);

// Tries a function on random values, and says what is plainly wrong with it; empty if nothing is. Collective.
std::string find_fault(const Apply& callback, const char* name, DistributedMatrix<double>& A, int parts);

}  // namespace krylith
