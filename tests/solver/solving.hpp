#pragma once

#include <cmath>

#include "kernels/portable/hash.hpp"
#include "solver/linear_solver.hpp"
#include "tests/support/support.hpp"

// Small systems, held whole by every rank, and solved by all of them together.
namespace krylith::test {

struct Solved : Result {
    std::vector<double> x;
};

inline Solved solve(LinearSolver& solver, const Partition& rows, const std::vector<double>& b,
                    std::vector<double> x0 = {}, const Monitor& monitor = {}) {
    x0.resize(b.size());
    std::vector<double> x = share_of(x0, rows).values;
    Result result = solver.solve(share_of(b, rows).values, x, monitor);
    return {std::move(result), whole(x)};
}

inline Solved solve(const Device& device, const Dense& A, const std::vector<double>& b,
                    const Options& options = {}, const std::vector<double>& x0 = {}) {
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device, rows, options);
    return solve(solver, rows.partition, b, x0);
}

inline std::vector<double> times(const Dense& A, const std::vector<double>& x) {
    std::vector<double> y;
    for (const auto& row : A) {
        long double sum = 0;
        for (std::size_t j = 0; j < x.size(); ++j) sum += 1.0L * row[j] * x[j];
        y.push_back(static_cast<double>(sum));
    }
    return y;
}

inline double relative_distance(const std::vector<double>& found, const std::vector<double>& expected) {
    long double difference = 0, size = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        difference += std::pow(1.0L * found[i] - expected[i], 2);
        size += std::pow(1.0L * expected[i], 2);
    }
    return static_cast<double>(std::sqrt(difference / size));
}

inline std::vector<double> known_solution(std::size_t n) {
    std::vector<double> x(n);
    for (std::size_t i = 0; i < n; ++i) x[i] = 1 + std::sin(i) / 2;
    return x;
}

// One-dimensional convection and diffusion.
inline Dense transport(int n, double diagonal = 2.2) {
    Dense A(n, std::vector<double>(n));
    for (int i = 0; i < n; ++i) {
        A[i][i] = diagonal;
        if (i > 0) A[i][i - 1] = -1.3;
        if (i + 1 < n) A[i][i + 1] = -0.7;
    }
    return A;
}

// Sparse, unsymmetric and diagonally dominant.
inline Dense random_system(int n, std::uint64_t seed) {
    Dense A(n, std::vector<double>(n));
    for (int i = 0; i < n; ++i) {
        for (int k = 0; k < 4; ++k) A[i][scramble(seed + 4L * i + k) % n] = random_number(seed, 4L * i + k);
        A[i][i] = 4.5 * (random_number(seed + 1, i) < 0 ? -1 : 1);
    }
    return A;
}

}  // namespace krylith::test
