#include "kernels/portable/box_grid.hpp"

#include "kernels/portable/parallel.hpp"
#include "kernels/portable/rows.hpp"

namespace krylith {

Extent extent_of(const Device& device, std::span<const double> x) {
    const double* value = x.data();
    return reduce<Extent>(device, static_cast<Index>(x.size()),
                          [=] KRYLITH_PORTABLE(Index i, Extent & found) {
                              found.merge({value[i], value[i]});
                          });
}

Csr<double, GlobalIndex> interpolation_from_corners(const Device& device, const BoxGrid& grid,
                                                    GlobalIndex first_column, CsrView<double> A,
                                                    std::span<const double> coordinates,
                                                    std::span<const double> components) {
    int corners = 1;
    for (const BoxGrid::Axis& axis : grid.axes) corners *= axis.boxes > 0 ? 2 : 1;
    Csr<double, GlobalIndex> Z{Array<Index>(device, A.rows + std::size_t{1})};
    Index* start = Z.row_start.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        Index p = A.row_start[i];
        while (p < A.row_start[i + 1] && (A.column[p] == i || A.value[p] == 0)) ++p;
        start[i] = p < A.row_start[i + 1] ? corners : 0;
    });
    allocate_entries(device, Z);
    GlobalIndex* column = Z.column.data();
    double* weight = Z.value.data();
    const double *point = coordinates.data(), *component = components.data();
    for_each(device, A.rows, [=] KRYLITH_PORTABLE(Index i) {
        for (int corner = 0; corner < start[i + 1] - start[i]; ++corner) {
            int node = 0, bit = corners;
            double product = 1;
            for (std::size_t a = 0; a < 3; ++a) {
                const BoxGrid::Axis& axis = grid.axes[a];
                if (axis.boxes == 0) continue;
                const double place =
                    (point[a * A.rows + i] / 2 - axis.extent.least / 2) / axis.extent.radius() * axis.boxes;
                const int box = place < axis.boxes ? static_cast<int>(place) : axis.boxes - 1;
                const bool is_upper = (corner & (bit /= 2)) != 0;
                node = node * (axis.boxes + 1) + box + (is_upper ? 1 : 0);
                product *= is_upper ? place - box : 1 - (place - box);
            }
            column[start[i] + corner] =
                first_column + GlobalIndex{node} * grid.components + static_cast<int>(component[i]);
            weight[start[i] + corner] = product;
        }
    });
    return Z;
}

}  // namespace krylith
