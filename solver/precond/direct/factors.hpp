#pragma once

#include <limits>
#include <optional>

#include "kernels/csr.hpp"
#include "kernels/multivector.hpp"
#include "solver/core/inertia.hpp"
#include "solver/matrix/host_matrix.hpp"

namespace krylith {

struct LuCost {
    double flops = std::numeric_limits<double>::infinity();
    double bytes = std::numeric_limits<double>::infinity();  // with the matrix and the workspace
};

enum class LuOutcome { factorised, over_budget, unstable, zero_pivot };

// A singular matrix gets this on its whole diagonal, so that GMRES can still solve a consistent system.
// Shifting every row, and not only the last pivot, spreads what b has outside the range over all rows.
inline constexpr double singular_shift = 1e-12;

// The exact factors of a matched and scaled matrix, on one rank. Making one only analyses the pattern, so
// that the caller can weigh the estimate before it factorises. Those of a complex matrix count complex
// entries and operations, and take vectors of pairs.
class Factors {
public:
    virtual ~Factors() = default;

    // It assumes that the pivots stay where the analysis put them.
    virtual LuCost estimate() const = 0;
    // The real counts are held to `most`. The outcome is never zero_pivot, since a singular matrix is
    // shifted.
    virtual LuOutcome factorise(const LuCost& most) = 0;
    // Takes new values. False if the analysis does not serve them, if the matrix is singular or was, or if it
    // cannot be factorised within the same limits.
    virtual bool refactorise(const Device& device, WholeView A) = 0;

    // Whether the factors, and the vectors that they solve for, are on the matrix's device and not the host.
    virtual bool is_on_device() const { return false; }
    virtual bool is_by_rows() const { return false; }
    virtual bool has_new_pivots() const = 0;
    virtual bool was_singular() const = 0;
    virtual GlobalIndex entries() const = 0;
    virtual double flops() const = 0;
    // The work of a refactorisation, as the number of entries that a product could read for the same.
    virtual double refresh_work() const = 0;
    virtual std::optional<Inertia> inertia() const { return {}; }

    // For up to `count` vectors at once.
    virtual void make_room(int count) = 0;
    // x = A^-1 b or A^-T b; x may be b. Each vector gets the bits that it gets alone. Allocates nothing.
    virtual void solve(MultiVector<const double> b, MultiVector<double> x, bool transposed) = 0;
};

}  // namespace krylith
