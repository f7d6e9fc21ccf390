#include "solver/krylov/least_residual.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/portable/vectors.hpp"
#include "solver/krylov/singular.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

// An orthonormal basis of the null vectors met so far.
class NullSpace {
public:
    NullSpace(const SideSolver& solver, std::span<const double> first) : solver_(solver) {
        add(to_device(solver.A.device(), first));
    }

    std::size_t size() const { return basis_.size(); }

    void remove_from(std::span<double> x) const {
        for (const Array<double>& v : basis_)
            add_scaled<double, double>(solver_.A.device(), -dot(solver_.A, v, x), v, x);
    }
    // The same, with any other null vector that x holds. Each search costs a solve, so they are few.
    void search_and_remove_from(std::span<double> x) {
        if (searches_left_ == 0) return;
        NullVector v = find_null_vector(solver_, x);
        searches_left_ = std::max(0, searches_left_ - (v && add(std::move(*v)) ? 1 : 4));
        remove_from(x);
    }

private:
    bool add(Array<double> v) {
        const double before = length(solver_.A, v);
        remove_from(v);
        const double after = length(solver_.A, v);
        if (!(after > 1e-4 * before)) return false;
        divide<double, double>(solver_.A.device(), v, after, v);
        basis_.push_back(std::move(v));
        return true;
    }

    const SideSolver& solver_;
    std::vector<Array<double>> basis_;
    int searches_left_ = 12;
};

}  // namespace

Array<double> approach_least_residual(const SideSolver& solver, const Equations& equations,
                                      std::span<const double> swollen, std::span<const double> null_vector,
                                      const Stopping& stopping) {
    DistributedMatrix<double>& A = solver.A;
    const Device& device = A.device();
    NullSpace null_space(solver, null_vector);
    Array<double> best = zeros<double>(device, swollen.size()), residual(device, swollen.size());
    Quality least = true_residual(equations, best, residual, stopping);
    const double b_norm = least.residual;
    // Keeps x if its residual is the least so far. An x over twice as long as the best must bring the
    // residual under `worth_growing` times that.
    const auto offer = [&](Array<double> x, double worth_growing) {
        const auto has_grown = [&] { return length(A, x) > 2 * length(A, best); };
        null_space.remove_from(x);
        if (has_grown()) null_space.search_and_remove_from(x);
        const Quality now = true_residual(equations, x, residual, stopping);
        if (!(now.residual < (has_grown() ? worth_growing : 1) * least.residual)) return;
        best = std::move(x);
        least = now;
    };
    offer(to_device(device, swollen), 0.1);

    // If A is symmetric, what b has outside the range is its part along the null vectors.
    for (std::size_t known = 0; known < null_space.size() && !stopping.satisfied(least);) {
        known = null_space.size();
        Array<double> inside = to_device(device, equations.b), outside = to_device(device, equations.b);
        null_space.remove_from(inside);
        add_scaled<double, double>(device, -1, inside, outside);
        Array<double> x = zeros<double>(device, swollen.size());
        solver.solve({A, inside, equations.weights}, x,
                     std::max(0.3 * equations.norm_of(outside), 1e-13 * b_norm));
        offer(std::move(x), 0.99);
    }

    // For any A: ask for the residual to fall by the factor `step`, and for less after each failure.
    for (double step = 0.1; step < 0.95 && !stopping.satisfied(least) && !least.at_floor;) {
        const double before = least.residual;
        Array<double> x = to_device(device, best);
        solver.solve(equations, x, step * before);
        offer(std::move(x), std::sqrt(step));
        if (!(least.residual < std::sqrt(step) * before)) step = std::sqrt(step);
    }
    return best;
}

}  // namespace krylith
