#pragma once

#include "kernels/cells/cells.hpp"
#include "kernels/cells/pattern.hpp"

namespace krylith {

// Many small systems with one pattern. Their pivots are fixed, so each system that fails with those is given
// to the dense kernels, whose verdict stands.
class SparseCells {
public:
    // Whether a system fits a team's memory.
    static bool fit(const Device& device, const CellPattern& pattern);

    // Requires pattern.pays(): a pattern that is no quicker than dense factors is not worked out in full.
    SparseCells(const Device& device, Index count, const CellPattern& pattern);

    // These are as factorise_cells and solve_cells.
    void factorise(const CellInput& input, Index first, Index count);
    void solve(const double* b, double* x, CellOutcome* outcomes);

    struct View;

private:
    View view();

    Device device_;
    int size_;
    Array<std::uint8_t> unknown_;
    Array<int> row_start_, column_start_;
    Array<CellPattern::Entry> entries_, factor_columns_;
    Array<Index> source_, dense_position_;
    Array<CellPattern::Step> steps_;
    Array<CellPattern::Update> updates_;

    Array<double> matrices_, factors_;
    Array<bool> is_factorised_;
};

}  // namespace krylith
