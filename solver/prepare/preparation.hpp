#pragma once

#include <limits>
#include <string>

#include <krylith/options.hpp>

#include "solver/matrix/intake.hpp"
#include "solver/prepare/working_system.hpp"

// What is done to a system before it is preconditioned, and when each step is left out. All collective.
namespace krylith {

inline bool factorises(Precond precond) {
    return precond == Precond::ilu0 || precond == Precond::ilut || precond == Precond::lu;
}

inline bool relies_on_diagonal(Precond precond) { return factorises(precond) || precond == Precond::amg; }

struct Diagonal {
    // With the diagonal scaled to 1 by rows, by columns or by both, the largest entry.
    double largest_entry = std::numeric_limits<double>::infinity();
    double row_power = 0;       // the share of that scaling that falls on the rows: 1, 0 or 1/2
    double spread = 1;          // its largest entry over its smallest
    bool is_even = false;       // scaling by both would do, so rows and columns are in like units
    bool is_diffusive = false;  // the other entries mostly oppose it, as in transport equations

    // Good enough to try without matching.
    bool is_strong() const { return largest_entry <= 2; }
    // Matching would leave it as it is.
    bool is_best() const { return largest_entry <= 1 + 1e-12; }
};
Diagonal assess_diagonal(DistributedMatrix<double>& A);

struct Preparation {
    WorkingSystem system;
    bool partitioned = false;  // by its graph
    std::string deficiency;    // why the matrix is structurally singular, if matching found that it is
};
Preparation prepare(CheckedMatrix& A, const Diagonal& diagonal, Precond precond, bool matching,
                    const Options& options);

// Empty unless A is structurally singular.
std::string explain_deficiency(const DistributedMatrix<double>& A);

bool is_gatherable(const DistributedMatrix<double>& A, const Options& options);
// Refuses a matrix that `step` would have to bring onto one rank against the options' limit.
void require_gatherable(const DistributedMatrix<double>& A, const Options& options, const char* step);

}  // namespace krylith
