#pragma once

#include <array>
#include <limits>
#include <span>

#include "kernels/csr.hpp"

// A regular grid of boxes laid over the points of a mesh. Coordinates come one axis after another.
namespace krylith {

struct Extent {
    double least = std::numeric_limits<double>::max(), most = std::numeric_limits<double>::lowest();

    KRYLITH_PORTABLE void merge(const Extent& other) {
        least = other.least < least ? other.least : least;
        most = other.most > most ? other.most : most;
    }
    // Half, so that it cannot overflow.
    KRYLITH_PORTABLE double radius() const { return most / 2 - least / 2; }
};
Extent extent_of(const Device& device, std::span<const double> x);

struct BoxGrid {
    struct Axis {
        Extent extent;
        int boxes = 0;  // none along an axis on which all points agree
    };
    std::array<Axis, 3> axes;
    int components = 1;  // unknowns at each corner

    int unknowns() const {
        return components * (axes[0].boxes + 1) * (axes[1].boxes + 1) * (axes[2].boxes + 1);
    }
};

// Interpolates each row's component linearly along each axis, from the corners of its box. The grid's
// unknowns are numbered from `first_column`. A row of A that only fixes a value is left empty.
Csr<double, GlobalIndex> interpolation_from_corners(const Device& device, const BoxGrid& grid,
                                                    GlobalIndex first_column, CsrView<double> A,
                                                    std::span<const double> coordinates,
                                                    std::span<const double> components);

}  // namespace krylith
