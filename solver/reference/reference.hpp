#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "solver/matrix/system.hpp"

// A second opinion from Eigen, on the host. It shares no arithmetic with what it checks.
// Every function is collective.
namespace krylith::reference {

// |x - expected| / |expected| in the 2-norm, free of overflow; |x| if `expected` is zero.
double relative_difference(const Communicator& comm, std::span<const double> x,
                           std::span<const double> expected);

struct Residual {
    double norm = 0;      // of b - A x
    double relative = 0;  // over |b|; 0 if both are zero

    bool meets(double rtol, double atol) const { return relative <= rtol || norm <= atol; }
};
// One for each vector. Works at any size: a rank fetches only the values of x that its rows use.
std::vector<Residual> residuals(const Communicator& comm, const RowBlock& A, const Vectors& b,
                                const Vectors& x);

// SparseLU runs on the root, so it takes no larger matrix than this, and none whose factors may need
// more values or multiplications than this.
inline constexpr GlobalIndex direct_rows_limit = 200'000;
inline constexpr GlobalIndex direct_entries_limit = 10'000'000;
inline constexpr double direct_fill_limit = 2e8;
inline constexpr double direct_work_limit = 3e11;

struct DirectSolution {
    std::optional<Vectors> x;  // split as b is
    std::string why_none;      // the matrix is too large, or singular
};
DirectSolution solve_directly(const Communicator& comm, const RowBlock& A, const Vectors& b);

}  // namespace krylith::reference
