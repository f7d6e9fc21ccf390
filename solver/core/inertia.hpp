#pragma once

#include "kernels/types.hpp"

namespace krylith {

// How many of a symmetric matrix's eigenvalues have each sign.
struct Inertia {
    GlobalIndex positive = 0, negative = 0, zero = 0;

    bool operator==(const Inertia& other) const = default;
};

}  // namespace krylith
