#pragma once

#include <optional>

#include <krylith/options.hpp>

#include "solver/matrix/diagonal.hpp"
#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// A square matrix, with what is known of it and what is wanted of its preconditioner. The matrix outlives
// what is built for it, and keeps its address.
template <class T>
struct Problem {
    DistributedMatrix<T>& A;
    const Options& options;
    int block_size = 1;  // unknowns in a cell or node
    // Worked out by whoever needs them, unless they are here.
    std::optional<double> largest_entry;
    std::optional<Diagonal> diagonal;
    // Matching has moved the columns, so that the diagonal blocks are no longer a cell's own.
    bool is_matched = false;
    // Only the rough part of the error is to be reduced, but no part may grow. The diagonal is positive.
    bool wants_smoother = false;
    // The diagonal may be weak. The method can ask for matching after all.
    bool skipped_matching = false;
    bool has_symmetric_pattern = false;  // nearly; known only if matching was skipped
    // Known only to a method that uses it. The root may then have pairs of unknowns that match each other.
    bool is_symmetric = false;
    std::span<const Index> partners;
    // The user's hint, on the device: each row's field, numbered from 0 with no gaps.
    std::optional<std::span<const double>> fields;
    // Another, on the device: each row's point, with all the first coordinates first. Empty if none was
    // given.
    int dimensions = 0;
    std::span<const double> coordinates;
    // If a partition has moved the rows: the numbers that this rank's had before, on the host.
    std::span<const GlobalIndex> old_rows;

    // A is the real form of a complex matrix, as in kernels/portable/real_form.hpp. The block size is even.
    bool is_complex = false;

    // The coordinates for `rows` other rows, where move(from, to) takes a vector to those. Collective.
    template <class Move>
    Array<double> moved_coordinates(std::size_t rows, const Move& move) const {
        const std::size_t own = A.rows().count();
        Array<double> moved(A.device(), rows * dimensions);
        A.comm().agree();
        for (int axis = 0; axis < dimensions; ++axis)
            move(coordinates.subspan(axis * own, own), std::span<double>(moved).subspan(axis * rows, rows));
        return moved;
    }

    bool wants_symmetry() const { return options.method == Method::cg; }
};

}  // namespace krylith
