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

std::vector<double> own_x_true(const Partition& rows) {
    std::vector<double> x(rows.count());
    for (Index i = 0; i < rows.count(); ++i) x[i] = x_true(rows.first() + i);
    return x;
}

Vectors product_with_x_true(const RowBlock& A, int threads) {
    const std::vector<double> own = own_x_true(A.partition);
    Vectors b{A.partition, 1, std::vector<double>(A.rows())};
#pragma omp parallel for num_threads(threads)
    for (Index i = 0; i < A.rows(); ++i)
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const GlobalIndex j = A.column[p];
            b.values[i] += A.value[p] * (A.partition.owns(j) ? own[j - A.partition.first()] : x_true(j));
        }
    return b;
}

}  // namespace krylith
