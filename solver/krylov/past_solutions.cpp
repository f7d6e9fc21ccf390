#include "solver/krylov/past_solutions.hpp"

#include <array>
#include <cmath>
#include <vector>

#include "kernels/portable/recurrence.hpp"
#include "solver/krylov/sums.hpp"

namespace krylith {
namespace {

// Time stepping needs no larger multiple of a solution. One would swell what it holds of a null vector.
constexpr double largest_multiple = 1e3;

// One of the two has a length near 1, so nothing overflows.
double plain_dot(const Operator<double>& A, std::span<const double> x, std::span<const double> y) {
    return A.device().is_reproducible() ? dot(A, x, y) : A.comm().sum(dots(A.device(), x, y, y).first);
}

}  // namespace

// With the solutions as the columns of X, this minimises |r - A X c| by modified Gram-Schmidt on A X. The
// products are made anew, since the matrix may have changed.
void PastSolutions::improve(const Equations& equations, double goal, std::span<double> x) const {
    const auto count = static_cast<int>(latest_first_.size());
    if (count == 0) return;
    const Operator<double>& A = equations.A;
    const Device& device = A.device();
    Array<double> r = to_device(device, equations.b);
    A.comm().agree();
    if (length(A, x) > 0) {
        A.multiply(x, r, -1);
        add_scaled<double, double>(device, 1, equations.b, r);
    }
    if (equations.weights) weigh<double, double, double>(device, *equations.weights, r, r);
    if (length(A, r) <= goal) return;

    MultiVector<const double> X;
    for (const Array<double>& solution : latest_first_) X.push_back(solution);
    MultiArray<double> products(device, x.size());
    products.make_room(device, count);
    const MultiVector<double> Q = products.first(count);
    if (A.matrix() != nullptr) A.matrix()->make_room(count);
    A.comm().agree();
    A.multiply_all(X, Q, 1);
    if (equations.weights) weigh_all<double, double, double>(device, *equations.weights, Q, Q);

    // A X = Q R over the columns that are taken, and c starts as Q^T r.
    std::array<std::array<double, most_vectors>, most_vectors> R{};
    std::array<double, most_vectors> c{};
    std::vector<int> taken;
    for (int k = 0; k < count; ++k) {
        for (const int j : taken) {
            R[j][k] = plain_dot(A, Q[j], Q[k]);
            add_scaled<double, double>(device, -R[j][k], Q[j], Q[k]);
        }
        R[k][k] = length(A, Q[k]);
        if (!std::isnormal(R[k][k])) continue;
        divide<double, double>(device, Q[k], R[k][k], Q[k]);
        c[k] = plain_dot(A, Q[k], r);
        if (!(std::abs(c[k]) <= largest_multiple * R[k][k])) continue;
        if (k + 1 < count) add_scaled<double, double>(device, -c[k], Q[k], r);
        taken.push_back(k);
    }
    for (auto k = taken.rbegin(); k != taken.rend(); ++k) {
        for (auto later = taken.rbegin(); later != k; ++later) c[*k] -= R[*k][*later] * c[*later];
        c[*k] /= R[*k][*k];
        if (!(std::abs(c[*k]) <= 100 * largest_multiple)) return;
    }
    for (const int k : taken) add_scaled<double, double>(device, c[k], X[k], x);
}

void PastSolutions::remember(const Device& device, std::span<const double> x, int most) {
    if (most == 0) return;
    keep_latest(most - 1);
    latest_first_.push_front(to_device(device, x));
}

void PastSolutions::keep_latest(int count) {
    while (std::ssize(latest_first_) > count) latest_first_.pop_back();
}

}  // namespace krylith
