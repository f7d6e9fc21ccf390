#include "solver/precond/amg/box_space.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/portable/box_grid.hpp"
#include "kernels/portable/components.hpp"
#include "kernels/portable/fields.hpp"
#include "kernels/portable/schur.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/system.hpp"

namespace krylith {
namespace {

constexpr GlobalIndex most_boxes = 1300, least_rows_in_box = 30;

// The finest that is allowed, with boxes as nearly cubes as can be.
BoxGrid grid_over(const Problem<double>& problem) {
    const DistributedMatrix<double>& A = problem.A;
    const std::size_t rows = A.rows().count();
    BoxGrid grid{.components = most_components};
    double longest = 0;
    for (int a = 0; a < problem.dimensions; ++a) {
        grid.axes[a].extent =
            A.comm().merged(extent_of(A.device(), problem.coordinates.subspan(a * rows, rows)));
        longest = std::max(longest, grid.axes[a].extent.radius());
    }
    const GlobalIndex allowed = std::min(most_boxes, A.rows().total() / least_rows_in_box);
    for (int along_longest = 1; along_longest <= allowed; ++along_longest) {
        BoxGrid finer = grid;
        GlobalIndex boxes = 1;
        for (BoxGrid::Axis& axis : finer.axes) {
            if (!(axis.extent.radius() > 0)) continue;
            axis.boxes =
                std::max(1, static_cast<int>(std::lround(axis.extent.radius() / longest * along_longest)));
            boxes *= axis.boxes;
        }
        if (boxes > allowed) break;
        grid = finer;
    }
    return grid;
}

}  // namespace

BoxSpace::BoxSpace(const Problem<double>& problem, std::span<const double> components) {
    const DistributedMatrix<double>& A = problem.A;
    const Device& device = A.device();
    const BoxGrid grid = grid_over(problem);
    const Index size = grid.unknowns();
    const Partition copies = Partition::of_counts(A.comm(), size), on_root = all_on_root(A.comm(), size);
    add_step(A.sibling(A.rows(), copies,
                       interpolation_from_corners(device, grid, copies.first(), A.local(),
                                                  problem.coordinates, components)));
    if (A.comm().size() > 1)
        add_step(
            A.sibling(copies, on_root,
                      one_entry_rows(device, sequence(device, size, 0, 1), sequence(device, size, 1, 0))));
    solution_ = MultiArray<double>(device, on_root.count());
}

void BoxSpace::add_step(DistributedMatrix<double> P) {
    DistributedMatrix<double> R = transposed(P, ProductKernel::fastest);
    MultiArray<double> coarse(P.device(), P.columns().count());
    steps_.push_back({{std::move(P), std::move(R)}, std::move(coarse)});
}

bool BoxSpace::factorise(const Problem<double>& problem) {
    std::optional<DistributedMatrix<double>> E;
    for (Step& step : steps_) E = coarse_matrix(E ? *E : problem.A, step.transfer, 1);
    // Where a box holds only a few points, its corners' functions are dependent. Where it holds none, they
    // are zero.
    const Device& device = problem.A.device();
    Array<double> diagonal = diagonal_of(device, E->local());
    divide<double, double>(device, diagonal, 1 - 1e-9, diagonal);
    DistributedMatrix<double> regular =
        E->sibling(E->rows(), E->rows(), with_diagonal(device, E->local(), E->column_numbers(), diagonal));
    Options options = problem.options;
    options.lu_memory = -1;  // these factors are small, whatever the size of the problem
    return exact_.factorise(regular, options, 1e11).empty();
}

void BoxSpace::add_correction(MultiVector<const double> x, MultiVector<double> y, Transpose transpose) {
    const int count = x.count();
    for (Step& step : steps_) {
        step.transfer.R.multiply_all(x, step.coarse.first(count));
        x = step.coarse.first(count);
    }
    MultiVector<double> correction = solution_.first(count);
    exact_.solve(x, correction, transpose);
    if (steps_.size() > 1) {
        steps_[1].transfer.P.multiply_all(correction, steps_[0].coarse.first(count));
        correction = steps_[0].coarse.first(count);
    }
    steps_[0].transfer.P.multiply_all(correction, y, 1, y);
}

void BoxSpace::make_room(int vectors) {
    const Device& device = steps_[0].transfer.P.device();
    for (Step& step : steps_) {
        step.transfer.P.make_room(vectors);
        step.transfer.R.make_room(vectors);
        step.coarse.make_room(device, vectors);
    }
    solution_.make_room(device, vectors);
    exact_.make_room(vectors);
}

}  // namespace krylith
