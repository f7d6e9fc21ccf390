#pragma once

#include <cstdint>

#include "kernels/complex.hpp"
#include "kernels/magnitude.hpp"

// The multifrontal method on a device, where the fronts of one level of the tree are worked on together.
namespace krylith::fronts {

// A dense matrix is held as two triangles, each packed by columns: the lower one, and the transpose of the
// upper one, whose diagonal is not used. So L and U take the same code, and a symmetric matrix half the
// memory.
enum Sheet { lower, upper };

KRYLITH_PORTABLE inline Sheet other_than(Sheet sheet) { return sheet == lower ? upper : lower; }

// How many values the first `columns` columns of a packed triangle hold.
KRYLITH_PORTABLE constexpr std::int64_t packed(Index rows, Index columns) {
    return columns * (std::int64_t{2} * rows - columns + 1) / 2;
}

// A column of D^-1. The entry below the diagonal is zero unless a 2 by 2 pivot starts here.
template <class T>
struct InversePivot {
    T diagonal, below;
};

// The rows and columns of a front that have all their updates, and so are candidates for pivots.
//
// Elimination moves the pivots first. Their lower sheet then holds L, whose diagonal is 1, and their upper
// one D U. A symmetric front has its upper sheet only for that, and only until it has been updated.
template <class T>
struct Panel {
    T *lower_values, *upper_values;
    InversePivot<T>* inverse;
    Index *rows, *columns;  // where each candidate was before pivoting; one array if it is symmetric
    Index size, candidates;
    bool is_symmetric;

    KRYLITH_PORTABLE int sheets() const { return is_symmetric ? 1 : 2; }
    // From the diagonal down.
    KRYLITH_PORTABLE T* column(Sheet sheet, Index j) const {
        return (sheet == lower ? lower_values : upper_values) + packed(size, j);
    }
    // The sheet with the entries above the diagonal, until they are eliminated.
    KRYLITH_PORTABLE Sheet mirror_of(Sheet sheet) const { return is_symmetric ? lower : other_than(sheet); }
    KRYLITH_PORTABLE T& operator()(Index i, Index j) const {
        return i >= j ? column(lower, j)[i - j] : column(mirror_of(lower), i)[j - i];
    }
    KRYLITH_PORTABLE Index* order(Sheet sheet) const { return sheet == lower ? rows : columns; }
};

// The candidates are the front's own unknowns, and then those that its children delayed. Its border follows.
template <class T>
struct Front : Panel<T> {
    T *lower_schur, *upper_schur;  // the border's columns, until the parent has added them
    InDouble<T>*vector, *spare;    // for a solve: a value for each row, and one more for each candidate
    Index own, pivots;
    Index delayed_to;  // in the parent
    Index zeros, negatives;
    Magnitude largest;  // entry of any pivot's column

    KRYLITH_PORTABLE Index border() const { return this->size - this->candidates; }
    KRYLITH_PORTABLE Index delayed() const { return this->candidates - pivots; }
    KRYLITH_PORTABLE T* any_column(Sheet sheet, Index j) const {
        if (j < this->candidates) return this->column(sheet, j);
        return (sheet == lower ? lower_schur : upper_schur) + packed(border(), j - this->candidates);
    }
    // Where a row is now that would be at `planned` if nothing had been delayed.
    KRYLITH_PORTABLE Index shifted(Index planned) const {
        return planned < own ? planned : planned + this->candidates - own;
    }
};

// What the analysis knows of a front.
struct FrontShape {
    std::int64_t border_start;
    Index first_unknown, own, border;
    Index parent, first_child, children;  // the children are consecutive in Forest::children
};

// An entry a(i, j) of the matrix, listed under whichever of the unknowns i and j is eliminated first.
struct PlacedEntry {
    Index place;   // of the other unknown in that front; ~place if the entry is in the upper sheet
    Index source;  // among the matrix's values
};

// A view of all the fronts. Places are planned ones, as Front::shifted takes them.
template <class T>
struct Forest {
    const FrontShape* shape;
    Front<T>* front;
    const Index* children;
    const Index* border_place;  // of each front's border in its parent, rising
    const Index* order;         // the matrix's own number for each unknown
    const Index* entry_start;   // of each unknown
    const PlacedEntry* entry;
    bool is_symmetric;

    // Where a row that `child` has not eliminated goes in its parent. `number` is the child's.
    KRYLITH_PORTABLE Index place_in(const Front<T>& parent, const Front<T>& child, Index number,
                                    Index row) const {
        if (row < child.candidates) return child.delayed_to + row - child.pivots;
        return parent.shifted(border_place[shape[number].border_start + row - child.candidates]);
    }
};

// Consecutive fronts of like size, none of which is above another.
struct Batch {
    Index first = 0, count = 0;
    Index most_size = 0, most_candidates = 0, most_border = 0;
};

}  // namespace krylith::fronts
