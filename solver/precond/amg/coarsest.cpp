#include "solver/precond/amg/coarsest.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "solver/matrix/algebra.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {
namespace {

// Gauss-Jordan with complete pivoting on [A | I], with A's rows and columns scaled to a largest entry of
// 1. Unknowns left without a pivot above `least_pivot` are taken as zero. Row by row.
std::vector<double> invert(const HostMatrix& A, double least_pivot) {
    const std::size_t n = A.rows(), width = 2 * n;
    std::vector<double> table(n * width), column_largest(n);
    for (std::size_t i = 0; i < n; ++i) {
        double largest = std::numeric_limits<double>::min();
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p)
            largest = std::max(largest, std::abs(A.value[p]));
        table[i * width + n + i] = 1 / largest;
        for (Index p = A.row_start[i]; p < A.row_start[i + 1]; ++p) {
            const double scaled = table[i * width + A.column[p]] = A.value[p] / largest;
            column_largest[A.column[p]] = std::max(column_largest[A.column[p]], std::abs(scaled));
        }
    }
    for (double& largest : column_largest) largest = largest > 0 ? largest : 1;
    for (std::size_t i = 0; i < n; ++i)
        for (std::size_t j = 0; j < n; ++j) table[i * width + j] /= column_largest[j];

    std::vector<std::size_t> unknown_of_row(n, n), columns_left(n);
    std::iota(columns_left.begin(), columns_left.end(), 0);
    for (;;) {
        std::size_t row = n, column = n;
        double best = least_pivot;
        for (std::size_t i = 0; i < n; ++i) {
            if (unknown_of_row[i] != n) continue;
            for (const std::size_t j : columns_left)
                if (const double size = std::abs(table[i * width + j]); size > best) [[unlikely]]
                    best = size, row = i, column = j;
        }
        if (row == n) break;
        unknown_of_row[row] = column;
        std::erase(columns_left, column);
        double* pivot_row = &table[row * width];
        const double pivot = pivot_row[column];
        for (std::size_t j = 0; j < width; ++j) pivot_row[j] /= pivot;
        for (std::size_t i = 0; i < n; ++i) {
            const double factor = table[i * width + column];
            if (i == row || factor == 0) continue;
            for (std::size_t j = 0; j < width; ++j) table[i * width + j] -= factor * pivot_row[j];
        }
    }

    std::vector<double> inverse(n * n);
    for (std::size_t i = 0; i < n; ++i)
        for (std::size_t j = 0, unknown = unknown_of_row[i]; unknown < n && j < n; ++j)
            inverse[unknown * n + j] = table[i * width + n + j] / column_largest[unknown];
    return inverse;
}

// Worked out on the root's host.
template <class T>
DistributedMatrix<T> dense_inverse(const DistributedMatrix<T>& A) {
    std::vector<double> inverse = invert(gather_matrix(A), 64 * std::numeric_limits<T>::epsilon());
    A.comm().broadcast(inverse);
    const auto n = static_cast<Index>(A.rows().total());
    std::vector<Index> row_start{0}, column;
    for (Index i = 0; i < A.rows().count(); ++i) {
        for (Index j = 0; j < n; ++j) column.push_back(j);
        row_start.push_back(row_start.back() + n);
    }
    const std::vector<T> value(inverse.begin() + A.rows().first() * n, inverse.begin() + A.rows().end() * n);
    const Device& device = A.device();
    return A.sibling(
        A.rows(), A.rows(),
        Csr<T>{to_device(device, row_start), to_device(device, column), to_device(device, value)});
}

}  // namespace

template <class T>
std::string CoarsestSolver<T>::factorise(DistributedMatrix<T>& A, const Options& options, double most_flops) {
    transposed_.reset();
    if (A.rows().total() <= most_inverted_rows) {
        inverse_ = dense_inverse(A);
        return "";
    }
    const Device& device = device_.emplace(A.device());
    if (!factors_) {
        factors_.emplace();
        b_ = MultiArray<double>(device, A.rows().count());
        x_ = MultiArray<double>(device, A.rows().count());
    }
    Array<double> values(device, A.values().size());
    divide<T, double>(device, A.values(), 1, values);
    Description lu = described("lu");
    lu.parameters["most-flops"] = most_flops;
    return factors_->factorise(A.with_values(std::move(values)), options, lu);
}

template <class T>
void CoarsestSolver<T>::solve(MultiVector<const T> b, MultiVector<T> x, Transpose transpose) {
    if (inverse_) return (transpose == Transpose::no ? inverse_ : transposed_)->multiply_all(b, x);
    divide_all<T, double>(*device_, b, 1, b_.first(b.count()));
    factors_->solve(b_.first(b.count()), x_.first(b.count()), transpose);
    divide_all<double, T>(*device_, x_.first(b.count()), 1, x);
}

template <class T>
void CoarsestSolver<T>::make_room(int vectors) {
    if (inverse_) inverse_->make_room(vectors);
    if (transposed_) transposed_->make_room(vectors);
    if (!factors_) return;
    factors_->make_room(vectors);
    b_.make_room(*device_, vectors);
    x_.make_room(*device_, vectors);
}

template <class T>
void CoarsestSolver<T>::prepare_transpose() {
    if (factors_) factors_->prepare_transpose();
    if (inverse_ && !transposed_) transposed_.emplace(transposed(*inverse_));
}

template class CoarsestSolver<float>;
template class CoarsestSolver<double>;

}  // namespace krylith
