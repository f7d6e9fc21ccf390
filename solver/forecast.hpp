#pragma once

#include <string>

#include "kernels/device.hpp"
#include "solver/core/field.hpp"
#include "solver/core/settings.hpp"
#include "solver/matrix/system.hpp"

// What can be told of a solve before it starts.
namespace krylith {

// What a solve with these options would find and start with.
struct Forecast {
    std::string deficiency;       // why the matrix is structurally singular; empty if it is not
    bool needs_matching = false;  // for a method that divides by the diagonal
    bool starts_matched = false;
    bool seems_symmetric = false;
    std::string preconditioner, reason;
    Method method = Method::gmres;
    std::vector<Field> fields;
    GlobalIndex independent_rows = 0;  // as in GraphShape
};
Forecast forecast(const Communicator& comm, const Device& device, const RowBlock& A, const Settings& options);

}  // namespace krylith
