#include "drivers/petsc/hints.hpp"

#include <array>
#include <cmath>

namespace krylith::petsc {
namespace {

void pass_on_fields(Mat nest, Solver& solver) {
    PetscInt count = 0, first = 0, end = 0;
    check(MatNestGetSize(nest, &count, nullptr));
    check(MatGetOwnershipRange(nest, &first, &end));
    if (count < 2) return;
    std::vector<IS> fields(count);
    std::vector<int> labels(end - first);
    check(MatNestGetISs(nest, fields.data(), nullptr));
    for (int field = 0; field < count; ++field) {
        PetscInt size = 0;
        const PetscInt* rows = nullptr;
        check(ISGetLocalSize(fields[field], &size));
        check(ISGetIndices(fields[field], &rows));
        for (const PetscInt row : std::span(rows, size))
            if (row >= first && row < end) labels[row - first] = field;
        check(ISRestoreIndices(fields[field], &rows));
    }
    solver.set_fields(labels);
}

// After the translations comes a rotation about z, which is (-y, x, 0) times some factor. The next one, about
// an axis (a, b, c), is (b z - c y, c x - a z, a y - b x). So the two give the points, up to a shift and a
// scale.
void pass_on_points(MPI_Comm comm, int dimensions, const Vec* rotations, Solver& solver) {
    const Values<const double> first(rotations[0]), second(rotations[dimensions - 2]);
    enum { xx, xy, yy, xw, yw, ww, lift, sum_count };
    std::array<double, sum_count + 2> sums{};  // the last two are of u w and v w
    for (std::size_t i = 0; i < first.size() && dimensions == 3; i += 3) {
        const double x = first[i + 1], y = -first[i], u = second[i], v = second[i + 1], w = second[i + 2];
        const std::array terms{x * x, x * y, y * y, x * w, y * w, w * w, first[i + 2] * first[i + 2],
                               u * w, v * w};
        for (std::size_t k = 0; k < sums.size(); ++k) sums[k] += terms[k];
    }
    MPI_Allreduce(MPI_IN_PLACE, sums.data(), sums.size(), MPI_DOUBLE, MPI_SUM, comm);
    const double determinant = sums[xx] * sums[yy] - sums[xy] * sums[xy];
    const double a = (sums[yw] * sums[xx] - sums[xw] * sums[xy]) / determinant,
                 b = (sums[yw] * sums[xy] - sums[xw] * sums[yy]) / determinant;
    const double c = -(a * sums[sum_count] + b * sums[sum_count + 1]) / sums[ww];
    if (dimensions == 3 && !(std::isfinite(c / (a * a + b * b)) && sums[lift] < 1e-12 * sums[xx])) return;

    std::vector<double> points;
    for (std::size_t i = 0; i < first.size(); ++i) {
        const std::size_t node = i - i % dimensions;
        const double x = first[node + 1], y = -first[node];
        points.insert(points.end(), {x, y});
        if (dimensions == 3)
            points.push_back((b * second[node] - a * second[node + 1] + c * (a * x + b * y)) /
                             (a * a + b * b));
    }
    solver.set_coordinates(dimensions, points);
}

}  // namespace

void pass_on_hints(Mat A, Solver& solver) {
    if (scalar_parts == 2) return;
    PetscBool is_nest = PETSC_FALSE;
    check(PetscObjectTypeCompare(object(A), MATNEST, &is_nest));
    if (is_nest == PETSC_TRUE) return pass_on_fields(A, solver);

    MatNullSpace space = nullptr;
    PetscInt count = 0, block_size = 1;
    const Vec* modes = nullptr;
    check(MatGetNearNullSpace(A, &space));
    if (space != nullptr) check(MatNullSpaceGetVecs(space, nullptr, &count, &modes));
    check(MatGetBlockSize(A, &block_size));
    if ((block_size == 2 && count == 3) || (block_size == 3 && count == 6))
        pass_on_points(PetscObjectComm(object(A)), static_cast<int>(block_size), modes + block_size, solver);
}

}  // namespace krylith::petsc
