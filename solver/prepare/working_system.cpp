#include "solver/prepare/working_system.hpp"

#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {
namespace {

using Matrix = DistributedMatrix<double>;

std::unique_ptr<Matrix> beside(const Matrix& A, const Partition& rows, const Partition& columns,
                               Csr<double, GlobalIndex> entries) {
    return std::make_unique<Matrix>(
        Matrix::from_global(A.comm(), A.device(), rows, columns, std::move(entries)));
}

Array<double> ones(const Device& device, const Partition& partition) {
    return sequence(device, partition.count(), 1, 0);
}

Array<double> own_numbers(const Matrix& A) {
    return sequence(A.device(), A.rows().count(), static_cast<double>(A.rows().first()), 1);
}

Csr<double, GlobalIndex> rescaled(Matrix& A, const Array<double>& row_scale,
                                  const Array<double>& column_scale, const Array<double>& new_column) {
    const Array<double> scales = extended(A, column_scale), names = extended(A, new_column);
    return scale_and_rename(A.device(), A.local(), row_scale, scales, names);
}

std::unique_ptr<Matrix> with_columns_moved(Matrix& A, const Array<double>& new_column,
                                           const Partition& columns) {
    return beside(A, A.rows(), columns,
                  rescaled(A, ones(A.device(), A.rows()), ones(A.device(), A.columns()), new_column));
}

std::unique_ptr<Matrix> with_rows_moved(const Matrix& A, const std::vector<GlobalIndex>& old_rows) {
    const RowBlock rows = fetch_rows(A, old_rows);
    const Device& device = A.device();
    return beside(
        A, rows.partition, A.columns(),
        {to_device(device, rows.row_start), to_device(device, rows.column), to_device(device, rows.value)});
}

}  // namespace

void WorkingSystem::rescale(Rescaling rescaling) {
    auto& [row_scale, column_scale, new_column] = rescaling;
    Matrix& A = *given_;
    matrix_ = beside(A, A.rows(), A.rows(), rescaled(A, row_scale, column_scale, new_column));
    left_ = beside(A, A.rows(), A.rows(), one_entry_rows(A.device(), own_numbers(A), std::move(row_scale)));
    right_ = beside(A, A.rows(), A.rows(), one_entry_rows(A.device(), new_column, std::move(column_scale)));
}

void WorkingSystem::redistribute(const Array<double>& new_number, const std::vector<GlobalIndex>& old_rows) {
    const Matrix& A = *given_;
    if (is_as_given())
        for (auto* side : {&left_, &right_})
            *side = beside(A, A.rows(), A.rows(),
                           one_entry_rows(A.device(), own_numbers(A), ones(A.device(), A.rows())));
    const Partition parts = Partition::of_counts(A.comm(), std::ssize(old_rows));
    matrix_ = with_columns_moved(matrix(), new_number, parts);
    matrix_ = with_rows_moved(*matrix_, old_rows);
    left_ = with_rows_moved(*left_, old_rows);
    right_ = with_columns_moved(*right_, new_number, parts);
}

void WorkingSystem::to_working(std::span<const double> r, std::span<double> working) const {
    if (!is_as_given()) left_->multiply(r, working);
}

void WorkingSystem::add_correction(double factor, std::span<const double> d, std::span<double> x) const {
    if (is_as_given()) return add_scaled(given_->device(), factor, d, x);
    right_->multiply(d, x, factor, x.data());
}

}  // namespace krylith
