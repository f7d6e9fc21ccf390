#include "drivers/problems/known_solution.hpp"

#include <cmath>

#include "solver/errors.hpp"

namespace krylith {
namespace {

double x_true(GlobalIndex i) { return 1 + std::sin(static_cast<double>(i)) / 2; }

}  // namespace

void require_square(const std::string& name, const RowBlock& A) {
    if (A.partition.total() != A.columns)
        throw input_error("{}: the matrix is {} by {}, not square; only square systems can be solved", name,
                          A.partition.total(), A.columns);
    if (A.columns == 0) throw input_error("{}: the matrix is empty, 0 by 0; there is nothing to solve", name);
}

std::vector<double> own_x_true(const Partition& rows, int parts) {
    std::vector<double> x(std::size_t(rows.count()) * parts);
    for (Index i = 0; i < rows.count(); ++i) x[std::size_t(i) * parts] = x_true(rows.first() + i);
    return x;
}

Vectors product_with_x_true(const RowBlock& A, int threads) {
    const std::vector<double> own = own_x_true(A.partition);
    const std::size_t parts = A.parts();
    Vectors b{A.partition, 1, std::vector<double>(A.rows() * parts), A.is_complex};
#pragma omp parallel for num_threads(threads)
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const GlobalIndex j = A.column[p];
            const double x = A.partition.owns(j) ? own[j - A.partition.first()] : x_true(j);
            for (std::size_t k = 0; k < parts; ++k) b.values[i * parts + k] += A.value[p * parts + k] * x;
        }
    return b;
}

}  // namespace krylith
