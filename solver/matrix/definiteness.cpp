#include "solver/matrix/definiteness.hpp"

#include <cmath>

#include "kernels/portable/dominance.hpp"
#include "kernels/portable/fields.hpp"
#include "kernels/portable/recurrence.hpp"
#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// Compares y.Ax with x.Ay for random x and y. They are weighted so that the diagonal counts as 1, or a few
// huge rows would hide all the others.
bool seems_symmetric(DistributedMatrix<double>& A) {
    const Device& device = A.device();
    const Communicator& comm = A.comm();
    const Array<double> weight = inverse_powers(device, diagonal_of(device, A.local()), 0.5);
    Array<double> x(device, weight.size()), y(device, weight.size()), image(device, weight.size());
    const auto draw = [&](std::span<double> probe, std::uint64_t seed) {
        fill_random(device, probe, A.rows().first(), seed);
        weigh<double, double, double>(device, weight, probe, probe);
    };
    const auto form = [&](std::span<const double> left, std::span<const double> right) {
        comm.agree();
        A.multiply(right, image);
        return comm.sum(dots(device, left, image, image).first);
    };
    draw(x, 1);
    draw(y, 2);
    const double one_way = form(y, x), other_way = form(x, y);
    weigh<double, double, double>(device, weight, image, image);
    return !(std::abs(one_way - other_way) > 1e-10 * comm.merged(norm<double>(device, image)).value());
}

bool seems_definite(DistributedMatrix<double>& A, const Diagonal& diagonal) {
    if (!diagonal.is_best() || !diagonal.may_be_symmetric) return false;
    const Index balanced_rows = count_row_sums(A.device(), A.local(), -1e-12, 1e-12);
    return A.comm().any(balanced_rows < A.rows().count()) && seems_symmetric(A);
}

void require_symmetric(DistributedMatrix<double>& A) {
    if (!seems_symmetric(A))
        throw input_error("cg needs a symmetric matrix, and this one is not; use --method gmres or bicgstab");
}

}  // namespace krylith
