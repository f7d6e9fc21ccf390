#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "tests/solver/solving.hpp"

// Systems too large to hold dense.
namespace krylith::test {

inline std::vector<int> shuffled(int n, std::uint64_t seed) {
    std::vector<int> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937_64(seed));
    return order;
}

// Five-point convection and diffusion, less `shift` on the diagonal, with point k as row number[k].
inline RowBlock grid(int side, double shift = 0, std::vector<int> number = {}, std::vector<int> column = {}) {
    const int n = side * side;
    for (auto k = static_cast<int>(number.size()); k < n; ++k) number.push_back(k);
    if (column.empty()) column = number;
    std::vector<int> point(n);
    for (int k = 0; k < n; ++k) point[number[k]] = k;
    RowBlock A{Partition::even(world(), n), n};
    for (GlobalIndex i = A.partition.first(); i < A.partition.end(); ++i) {
        const int k = point[i], x = k % side;
        for (const auto& [inside, other, value] : {std::tuple{k >= side, k - side, -1.0},
                                                   {x > 0, k - 1, -1.2},
                                                   {true, k, 4.1 - shift},
                                                   {x + 1 < side, k + 1, -0.8},
                                                   {k + side < n, k + side, -1.0}}) {
            if (!inside) continue;
            A.column.push_back(column[other]);
            A.value.push_back(value);
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    sort_and_sum(A);
    return A;
}

// Solves for b = A x_true, and checks the error if that converges.
inline Result solve_rows(const Device& device, const RowBlock& A, const Options& options) {
    const std::vector<double> x = known_solution(A.columns);
    std::vector<double> b(A.rows());
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) b[i] += A.value[p] * x[A.column[p]];
    LinearSolver solver(world(), device, A, options);
    Solved solved = solve(solver, A.partition, whole(b));
    if (solved.converged()) {
        EXPECT_LT(relative_distance(solved.x, x), 1e-5);
    }
    return solved;
}

}  // namespace krylith::test
