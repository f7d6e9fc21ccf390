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

// A pivot under this share of its column, with the rows equilibrated, is only rounding.
inline constexpr int least_pivot_exponent = -46;
inline constexpr int most_cell_refinements = 3;

// What is known of one answer, as the largest of each measure over its rows.
struct CellCheck {
    double backward_error = 0, terms = 0, b = 0;  // the last two over the sum of the row's sizes

    // `sum` is of |a_ij|, and `row_terms` of |a_ij x_j|. Rounding may leave a trace in an unknown that should
    // be zero, so a row's terms count as no less than a tiny share of what they could be.
    KRYLITH_PORTABLE void add_row(double residual, double row_b, double row_terms, double sum,
                                  double largest_x) {
        const double size = std::abs(residual), scale = row_terms + std::abs(row_b) + 1e-10 * sum * largest_x;
        merge({size == 0 ? 0 : size / scale, row_terms / sum, std::abs(row_b) / sum});
    }
    // NaN counts as infinite.
    KRYLITH_PORTABLE void merge(const CellCheck& other) {
        const auto larger = [](double known, double next) {
            return next <= known ? known : next > known ? next : INFINITY;
        };
        *this = {larger(backward_error, other.backward_error), larger(terms, other.terms),
                 larger(b, other.b)};
    }
    KRYLITH_PORTABLE bool wants_refinement() const { return backward_error > 1e-13; }
    // Where nearly all of A x cancels, x is mostly a null vector, however small the backward error.
    KRYLITH_PORTABLE CellOutcome outcome() const {
        if (!(b < INFINITY && terms < INFINITY)) return CellOutcome::not_finite;
        if (terms > 1e12 * b) return CellOutcome::singular;
        return backward_error <= 1e-11 ? CellOutcome::solved : CellOutcome::inaccurate;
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
