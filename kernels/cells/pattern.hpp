#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/types.hpp"

namespace krylith {

// The elimination of a small sparse system on its diagonal, worked out once for all that share its pattern.
// Rows and columns are numbered by their steps. While it is factorised, a system's values have these places:
// the pivots, and then for each step its column of L and its row of U.
struct CellPattern {
    struct alignas(4) Entry {
        std::uint16_t place;
        std::uint8_t row, column;
    };
    // Takes the product of the step's entries `lower` of L and `upper` of U from a place.
    struct alignas(4) Update {
        std::uint16_t place;
        std::uint8_t lower, upper;
    };
    struct alignas(16) Step {
        int first_lower, first_upper, first_update, end_update;
    };

    // `position` is as in CellInput. The diagonal counts as given.
    CellPattern(int n, std::span<const Index> position);

    int factor_entries() const { return size + static_cast<int>(factor_columns.size()); }
    // Whether it takes well under the time of dense factors.
    bool pays() const;

    int size;
    std::vector<std::uint8_t> unknown;  // of each step
    // The matrix by rows, and where the caller has each entry.
    std::vector<int> row_start;
    std::vector<Entry> entries;
    std::vector<Index> source;

    std::vector<Step> steps;
    std::vector<Update> updates;
    // As the factors are kept: the columns of L, and then those of U from the last to the first.
    std::vector<int> column_start;
    std::vector<Entry> factor_columns;
};

}  // namespace krylith
