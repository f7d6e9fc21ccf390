#pragma once

#include <cstdint>

#include "kernels/array.hpp"
#include "kernels/types.hpp"

// LU factors and checked solves for many small dense systems, such as the chemistry of each cell of a grid.
// All pointers are to the device's memory.
namespace krylith {

inline constexpr int largest_cell = 256;

enum class CellOutcome : std::uint8_t { solved, singular, not_finite, inaccurate };

// The caller's values, one system after another.
struct CellInput {
    const double* values;
    std::size_t values_each;
    const Index* position = nullptr;  // of each entry by rows, or -1 for a zero; null if all are given
    bool is_by_rows = true;
    double identity = 0, factor = 1;  // the system is identity I + factor A
};

// Matrices lie one after another: by rows on the CPU, and by columns on a GPU. The factors are those of
// P A = L U, with the inverses of the pivots on the diagonal.
struct CellFactors {
    Index count;
    int size;
    double *matrices, *factors;  // the former may be null, if no answer is to be checked
    std::uint8_t* pivot_rows;    // the row of A that is row k of P A
    CellOutcome* outcomes;       // of factorising

    KRYLITH_PORTABLE std::size_t area() const { return std::size_t(size) * size; }
    // Those from `first` on.
    KRYLITH_PORTABLE CellFactors from(Index first, Index how_many = 1) const {
        return {how_many,
                size,
                matrices != nullptr ? matrices + first * area() : nullptr,
                factors + first * area(),
                pivot_rows + std::size_t(first) * size,
                outcomes + first};
    }
};

// Owns what a CellFactors points to.
class DenseCells {
public:
    DenseCells(const Device& device, Index count, int size, bool keeps_matrices = true)
        : size_(size),
          factors_(device, std::size_t(count) * size * size),
          matrices_(device, keeps_matrices ? factors_.size() : 0),
          pivot_rows_(device, std::size_t(count) * size),
          outcomes_(device, count) {}

    CellFactors view() {
        return {static_cast<Index>(outcomes_.size()),
                size_,
                matrices_.data(),
                factors_.data(),
                pivot_rows_.data(),
                outcomes_.data()};
    }

private:
    int size_;
    Array<double> factors_, matrices_;
    Array<std::uint8_t> pivot_rows_;
    Array<CellOutcome> outcomes_;
};

// Forms each system, keeps it for the checks, and factorises it. The input may lie where the factors go.
void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells);
// A system that is not solved gets an x of zero. x may be b.
void solve_cells(const Device& device, const CellFactors& cells, const double* b, double* x,
                 CellOutcome* outcomes);
// Solves with no check, for systems that have all been factorised. x is apart from b.
void substitute_cells(const Device& device, const CellFactors& cells, bool is_transposed, const double* b,
                      double* x);

namespace cuda {
void factorise_cells(const Device& device, const CellInput& input, const CellFactors& cells);
void solve_cells(const Device& device, const CellFactors& cells, const double* b, double* x,
                 CellOutcome* outcomes);
void substitute_cells(const Device& device, const CellFactors& cells, bool is_transposed, const double* b,
                      double* x);
}  // namespace cuda

}  // namespace krylith
