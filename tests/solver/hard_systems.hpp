#pragma once

#include <cstdint>
#include <string>

#include "tests/solver/sparse.hpp"

namespace krylith::test {

// A system that is meant to deceive a solver, with the solution that b was made from.
struct HardSystem {
    Sparse A{0};
    std::vector<double> b, x;
    std::vector<double> unit;  // x / unit solves the system as it was before its columns were scaled
    bool is_singular = false, is_consistent = true;
    bool is_well_conditioned = true;  // in those units
    std::string recipe;

    // Relative, in those units: the larger of the 2-norm's and the largest entry's.
    double error_of(const std::vector<double>& found) const;
};

// The same on every rank. Some have over 5,000 rows, if `most_rows` allows, since those start on multigrid.
HardSystem draw_hard_system(std::uint64_t seed, int most_rows);

}  // namespace krylith::test
