#pragma once

#include <limits>

namespace krylith {

template <class T>
class DistributedMatrix;

// How well a matrix's diagonal can be relied on. The defaults are those of one with a zero in it.
struct Diagonal {
    // With the diagonal scaled to 1 by rows, by columns or by both, the largest entry.
    double largest_entry = std::numeric_limits<double>::infinity();
    double row_power = 0;           // the share of that scaling that falls on the rows: 1, 0 or 1/2
    double spread = 1;              // its largest entry over its smallest
    bool is_even = false;           // scaling by both would do, so rows and columns are in like units
    bool is_diffusive = false;      // the other entries mostly oppose it or cancel it, as in transport
    bool may_be_symmetric = false;  // a first test, which comes with the others at no cost

    // Good enough to try without matching.
    bool is_strong() const { return largest_entry <= 2; }
    // Matching would leave it as it is.
    bool is_best() const { return largest_entry <= 1 + 1e-12; }
};

// Collective.
Diagonal assess_diagonal(DistributedMatrix<double>& A);

}  // namespace krylith
