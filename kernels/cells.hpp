#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/device.hpp"
#include "kernels/types.hpp"

// LU factors and checked solves for many small dense systems, such as the chemistry of each cell of a grid.
// docs/cells.md gives the rules. All pointers are to the device's memory.
namespace krylith {

inline constexpr int largest_cell = 256;

enum class CellOutcome : std::uint8_t { solved, singular, not_finite, inaccurate };

// The caller's values, one system after another.
struct CellInput {
    const double* values;
    std::size_t values_each;
    const Index* position;    // of each entry by columns, or -1 for a zero; null if all are given
    bool is_by_rows;          // if all are given
    double identity, factor;  // the system is identity I + factor A

    KRYLITH_PORTABLE double at(Index cell, int size, int i, int j) const {
        const Index place = position != nullptr ? position[j * size + i]
                            : is_by_rows        ? i * size + j
                                                : j * size + i;
        return (i == j ? identity : 0) + (place < 0 ? 0 : factor * values[cell * values_each + place]);
    }
};

// Matrices lie by columns, one after another. Rows are never exchanged: the row that step k pivots on holds
// L's multipliers before column k, the inverse of the pivot in it, and U's entries after it.
struct CellFactors {
    Index count;
    int size;
    double *matrices, *factors;
    std::uint8_t* pivot_rows;  // `size` for each system
    CellOutcome* outcomes;     // of factorising

    KRYLITH_PORTABLE std::size_t area() const { return std::size_t(size) * size; }
    // Those from `first` on.
    KRYLITH_PORTABLE CellFactors from(Index first, Index how_many = 1) const {
        return {how_many,
                size,
                matrices + first * area(),
                factors + first * area(),
                pivot_rows + std::size_t(first) * size,
                outcomes + first};
    }
};

// A pivot over 2^-30 of its row's size is taken on trust.
inline constexpr int trusted_pivot_exponent = -30;
inline constexpr int most_cell_refinements = 3;

// Whether step k's pivot is only what rounding left of the terms that were taken from it, which does not
// depend on any units. Columns of the factors are `height` apart.
KRYLITH_PORTABLE inline bool pivot_is_rounding(const double* factors, std::size_t height,
                                               const std::uint8_t* pivot_rows, int k, double pivot) {
    double terms = 0;
    for (int t = 0; t < k; ++t)
        terms += std::abs(factors[t * height + pivot_rows[k]] * factors[k * height + pivot_rows[t]]);
    return !(std::abs(pivot) > 0x1p-46 * terms && std::abs(pivot) > 0x1p-1024);
}

// What is known of one answer, as the largest of each measure over its rows.
struct CellCheck {
    double backward_error = 0;  // componentwise
    // Rounding leaves a trace in an unknown that should be zero. Here a row's terms count as no less than
    // 1e-16 of what they would be if all unknowns were the largest.
    double lenient_error = 0;
    double share_of_b = 0;  // in a row's terms

    // `sum` is of |a_ij|, and `terms` of |a_ij x_j|.
    KRYLITH_PORTABLE void add_row(double residual, double b, double terms, double sum, double largest_x) {
        constexpr double underflow = 0x1p-1022;
        const double size = std::abs(residual), scale = terms + std::abs(b) + underflow * (1 + sum);
        merge({size / scale, size / (scale + 1e-16 * sum * largest_x),
               largest_x == 0 ? 1 : std::abs(b) / scale});
    }
    // NaN counts as infinite.
    KRYLITH_PORTABLE void merge(const CellCheck& other) {
        const auto larger = [](double known, double next) {
            return next <= known ? known : next > known ? next : INFINITY;
        };
        *this = {larger(backward_error, other.backward_error), larger(lenient_error, other.lenient_error),
                 larger(share_of_b, other.share_of_b)};
    }
    KRYLITH_PORTABLE bool wants_refinement() const { return backward_error > 1e-13; }
    // If every row of A x cancels, x is a null vector, however small the backward error.
    KRYLITH_PORTABLE CellOutcome outcome() const {
        if (!(backward_error < INFINITY)) return CellOutcome::not_finite;
        if (lenient_error > 1e-11) return CellOutcome::inaccurate;
        return share_of_b < 1e-14 ? CellOutcome::singular : CellOutcome::solved;
    }
};

// Forms each system, keeps it for the checks, and factorises it.
void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells);
// A system that is not solved gets an x of zero. x may be b.
void solve_cells(const Device& device, const CellFactors& cells, const double* b, double* x,
                 CellOutcome* outcomes);

namespace cuda {
void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells);
void solve_cells(const Device& device, const CellFactors& cells, const double* b, double* x,
                 CellOutcome* outcomes);
}  // namespace cuda

}  // namespace krylith
