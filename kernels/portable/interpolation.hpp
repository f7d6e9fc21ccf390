#pragma once

#include <span>

#include "kernels/csr.hpp"

namespace krylith {

// The global coarse number of each local column: its owner's first plus its own count before it.
struct CoarseNumbers {
    const Index* before;
    const GlobalIndex* of_halo;
    GlobalIndex first;
    Index owned;

    KRYLITH_PORTABLE GlobalIndex operator[](Index j) const {
        return j < owned ? first + before[j] : of_halo[j - owned];
    }
};

// For a fine point, its strong couplings to coarse ones; for a coarse point, 1 to itself.
template <class T>
Csr<T, GlobalIndex> direct_couplings(const Device& device, CsrView<T> strong, std::span<const Index> states,
                                     CoarseNumbers numbers);

template <class T>
struct InterpolationInput {
    CsrView<T> strong;
    const T* diagonal;    // with the weak couplings lumped in
    const Index* states;  // halo included
    // These have a row for each local column.
    CsrView<T> direct;
    CsrView<T> neighbours;  // the strong couplings again, where own point i is column i + own_offset
    Index own_offset;
    Index columns;     // of `direct`
    int most_weights;  // in a row
    T least_share;     // of a row's largest weight; smaller ones are dropped
};

// Extended+i interpolation in the form of Li, Sjogreen and Yang (2021): a fine neighbour passes its
// share on to its own coarse neighbours and back to i. Each row keeps its largest weights, scaled to
// the sum of all. Columns are numbered as those of `direct`.
template <class T>
Csr<T> interpolate(const Device& device, const InterpolationInput<T>& input);

}  // namespace krylith
