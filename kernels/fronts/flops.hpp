#pragma once

#include <cmath>

#include "kernels/types.hpp"

namespace krylith::fronts {

// In a front with so many other rows. A whole number, so that sums do not depend on their order.
KRYLITH_PORTABLE inline double elimination_flops(double pivots, double rest, bool is_symmetric = false) {
    return (is_symmetric ? 1 : 2) * std::round(pivots * (pivots * pivots / 3 + pivots * rest + rest * rest));
}

}  // namespace krylith::fronts
