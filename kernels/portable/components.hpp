#pragma once

#include <span>

#include "kernels/csr.hpp"

// Matrices whose unknowns are the components of a vector, such as a displacement. Each unknown's component is
// a number from 0, kept as a real because that is what a halo exchange carries.
namespace krylith {

inline constexpr int most_components = 3;

// Components that take turns in runs of `run` unknowns: 1 by node, or a whole field.
struct Numbering {
    int count;
    GlobalIndex run;

    KRYLITH_PORTABLE int component_of(GlobalIndex unknown) const {
        return static_cast<int>(unknown / run % count);
    }
};
Array<double> numbered_components(const Device& device, Numbering numbering, std::span<const double> numbers);

// Rows with the same columns get the same hash. They are twins: the unknowns of one node.
Array<double> pattern_hashes(const Device& device, CsrView<double> matrix, SplitNumbers column_of);
// The components that a row may be, if those of a node are numbered in turn. All is in doubt at a node with
// too many twins, and some at one that has lost components to a wall.
struct Possible {
    int first, last;
};
Array<Possible> possible_components(const Device& device, CsrView<double> matrix, const double* hashes,
                                    const double* numbers, int count);
// Of those, each row takes the one that it is most strongly coupled to, where a coupling that opposes the
// diagonal counts five times. Without the last round's `components` it takes -1 if there is doubt. Arrays
// over columns include the halo.
Array<double> voted_components(const Device& device, CsrView<double> A, const Possible* possible,
                               const double* components, const double* diagonal);

// y[i] = table[components[i]]
Array<double> by_component(const Device& device, std::span<const double> components,
                           std::span<const double> table);
// The whole number nearest to each sum over its weight.
template <class T>
void round_means(const Device& device, std::span<T> sums, std::span<const T> weights);

// The couplings between like components.
template <class T>
Csr<T> within_components(const Device& device, CsrView<T> matrix, SplitVector<T> components);

// The values of diag(of_rows) A diag(of_columns). A null weight is 1.
template <class T>
Array<T> weighed_values(const Device& device, CsrView<T> A, const T* of_rows, SplitVector<T> of_columns);

// x[i] = max(x[i], least). Returns how many were negative.
template <class T>
Index raise_to(const Device& device, T least, std::span<T> x);

}  // namespace krylith
