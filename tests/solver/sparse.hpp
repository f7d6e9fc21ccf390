#pragma once

#include <map>

#include "kernels/array.hpp"
#include "tests/solver/solving.hpp"

// Sparse matrices that every rank holds whole, and that are easy to change.
namespace krylith::test {

struct Sparse : std::vector<std::map<int, double>> {
    explicit Sparse(int rows) { resize(rows); }
    int rows() const { return static_cast<int>(size()); }
};

inline RowBlock rows_of(const Sparse& matrix, const Partition& partition) {
    RowBlock A{partition, matrix.rows()};
    for (GlobalIndex i = partition.first(); i < partition.end(); ++i) {
        for (const auto& [j, value] : matrix[i]) {
            A.column.push_back(j);
            A.value.push_back(value);
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

inline RowBlock rows_of(const Sparse& matrix) {
    return rows_of(matrix, Partition::even(world(), matrix.rows()));
}

inline std::vector<double> times(const Sparse& A, const std::vector<double>& x) {
    std::vector<double> y;
    for (const auto& row : A) {
        long double sum = 0;
        for (const auto& [j, value] : row) sum += 1.0L * value * x[j];
        y.push_back(static_cast<double>(sum));
    }
    return y;
}

inline Solved solve(const Device& device, const Sparse& A, const std::vector<double>& b,
                    const Options& options = {}) {
    const RowBlock rows = rows_of(A);
    LinearSolver solver(world(), device, rows, options);
    return solve(solver, rows.partition, b);
}

inline void update(LinearSolver& solver, const Device& device, const Sparse& A, Reuse reuse) {
    solver.update_values_on_device(to_device(device, rows_of(A).value), reuse);
}

enum class Walls { held, closed };  // Dirichlet and Neumann

// Diffusion on a grid with `side` points each way. A face's conductance may depend on the two points.
inline Sparse laplacian(int side, int dimensions = 2, Walls walls = Walls::held,
                        const std::function<double(int, int)>& conductance = {}) {
    Sparse A(static_cast<int>(std::lround(std::pow(side, dimensions))));
    for (int i = 0; i < A.rows(); ++i)
        for (int axis = 0, stride = 1; axis < dimensions; ++axis, stride *= side)
            for (const int step : {-1, 1}) {
                const int place = i / stride % side + step, j = i + step * stride;
                const bool inside = place >= 0 && place < side;
                const double value = conductance ? conductance(i, inside ? j : i) : 1;
                if (inside) A[i][j] = -value;
                if (inside || walls == Walls::held) A[i][i] += value;
            }
    return A;
}

inline Sparse shifted(Sparse A, double shift) {
    for (int i = 0; i < A.rows(); ++i) A[i][i] += shift;
    return A;
}

inline double largest_of(const std::vector<double>& x) {
    double largest = 0;
    for (const double value : x) largest = std::max(largest, std::abs(value));
    return largest;
}

}  // namespace krylith::test
