#pragma once

#include <span>

#include "kernels/cpu/dense.hpp"
#include "kernels/fronts/pivot_rule.hpp"

namespace krylith {

// The dense matrix of one front. Its first rows and columns are the candidates, which have all their updates
// and may be pivots; the rest are its border.
//
//   [ panel | upper^T ]     A symmetric one is held by its lower triangle, and has no `upper`.
//   [       | schur   ]
//
// Elimination leaves the pivots first, and then the candidates that are delayed to the parent. The pivots'
// columns hold L, whose diagonal is 1, and their rows hold U. The rest is what the parent is to add.
template <class T>
struct FrontalMatrix {
    cpu::DenseView<T> panel, upper, schur;
    Index *rows = nullptr, *columns = nullptr;  // the candidates' unknowns; one array if it is symmetric
    // Of a symmetric one, D^-1: its diagonal, and beside that the entry below, which is zero outside a 2 by 2
    // pivot.
    cpu::DenseView<T> inverse_pivots;
    Index pivots = 0;

    Index candidates() const { return panel.columns; }
    Index size() const { return panel.rows; }
    Index border() const { return size() - candidates(); }
    Index delayed() const { return candidates() - pivots; }
};

using fronts::PivotRule;

struct PivotRecord {
    Index zeros = 0, negatives = 0;  // LU does not count the latter
    double largest = 0;              // entry of any pivot's column; infinite if one was not a number
};

// LU with threshold pivoting among the candidates' rows, which prefers the diagonal.
template <class T>
PivotRecord eliminate_lu(FrontalMatrix<T>& front, PivotRule rule, int threads);

// L D L^T with 1 by 1 and 2 by 2 pivots (Duff and Reid, 1983). The workspace is as large as the panel.
template <class T>
PivotRecord eliminate_ldlt(FrontalMatrix<T>& front, T* workspace, PivotRule rule, int threads);

}  // namespace krylith
