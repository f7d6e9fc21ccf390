#include "solver/prepare/working_system.hpp"

#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/matrix/algebra.hpp"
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

std::unique_ptr<Matrix> moved(Matrix& A, const Array<double>& new_number,
                              const std::vector<GlobalIndex>& old_rows) {
    const Partition parts = Partition::of_counts(A.comm(), std::ssize(old_rows));
    return with_rows_moved(*with_columns_moved(A, new_number, parts), old_rows);
}

Matrix transpose_for_products(const Matrix& A) { return transposed(A, ProductKernel::fastest); }

void copy_unless_same(const Device& device, MultiVector<const double> from, MultiVector<double> to) {
    for (int k = 0; k < from.count(); ++k)
        if (from.data(k) != to.data(k)) copy(device, from[k], to[k]);
}

}  // namespace

void WorkingSystem::scale(Scales scales) {
    Matrix& A = *given_;
    keep({std::move(scales.of_rows), std::move(scales.of_columns), own_numbers(A)});
    matrix_ = std::make_unique<Matrix>(
        A.with_values(Array<double>(A.device(), A.local().entries), ProductKernel::fastest));
    is_only_scaled_ = true;
    scale_values();
}

void WorkingSystem::rescale(Rescaling rescaling) {
    Matrix& A = *given_;
    matrix_ = beside(A, A.rows(), A.rows(),
                     rescaled(A, rescaling.row_scale, rescaling.column_scale, rescaling.new_column));
    keep(std::move(rescaling));
}

// False if they overflow.
bool WorkingSystem::scale_values() {
    const Array<double> columns = extended(*given_, rescaling_->column_scale);
    return !given_->comm().any(
        !scale_entries(given_->device(), given_->local(), rescaling_->row_scale, columns, matrix_->values()));
}

void WorkingSystem::keep(Rescaling rescaling) {
    const auto& [row_scale, column_scale, new_column] = rescaling_.emplace(std::move(rescaling));
    const Matrix& A = *given_;
    const Device& device = A.device();
    left_ = beside(A, A.rows(), A.rows(), one_entry_rows(device, own_numbers(A), row_scale.shared()));
    right_ = beside(A, A.rows(), A.rows(), one_entry_rows(device, new_column, column_scale.shared()));
}

void WorkingSystem::redistribute(Array<double> new_number, std::vector<GlobalIndex> old_rows) {
    const Matrix& A = *given_;
    if (is_as_given())
        for (auto* side : {&left_, &right_})
            *side = beside(A, A.rows(), A.rows(),
                           one_entry_rows(A.device(), own_numbers(A), ones(A.device(), A.rows())));
    matrix_ = moved(matrix(), new_number, old_rows);
    left_ = with_rows_moved(*left_, old_rows);
    right_ = with_columns_moved(*right_, new_number, matrix_->rows());
    is_only_scaled_ = false;
    move_ = {std::move(new_number), std::move(old_rows)};
}

// The working matrix that another on the given one's pattern would have, with or without the scalings.
Matrix WorkingSystem::transformed(Matrix& A, bool scaled) const {
    std::unique_ptr<Matrix> result;
    if (rescaling_) {
        const Array<double> one = ones(A.device(), A.rows());
        result = beside(A, A.rows(), A.rows(),
                        rescaled(A, scaled ? rescaling_->row_scale : one,
                                 scaled ? rescaling_->column_scale : one, rescaling_->new_column));
    }
    if (move_) result = moved(result ? *result : A, move_->new_number, move_->old_rows);
    return std::move(*result);
}

bool WorkingSystem::follow_values() {
    if (is_as_given()) return true;
    if (is_only_scaled_) return scale_values();
    Matrix& source = untransposed_ != nullptr ? *untransposed_ : *given_;
    if (!value_map_ && untransposed_ != nullptr) value_map_.emplace(source, transpose_for_products);
    if (!value_map_)
        value_map_.emplace(
            source, [&](Matrix& A) { return transformed(A, false); },
            [&](Matrix& A) { return transformed(A, true); });
    value_map_->apply(source, *matrix_);
    return !source.comm().any(static_cast<bool>(find_non_finite(source.device(), matrix_->values(), 0)));
}

WorkingSystem WorkingSystem::transposed(Matrix& given_transposed) const {
    WorkingSystem system(given_transposed);
    if (is_as_given()) return system;
    system.untransposed_ = matrix_.get();
    system.matrix_ = std::make_unique<Matrix>(transpose_for_products(*matrix_));
    system.left_ = std::make_unique<Matrix>(transpose_for_products(*right_));
    system.right_ = std::make_unique<Matrix>(transpose_for_products(*left_));
    return system;
}

void WorkingSystem::make_room(int count) {
    matrix().make_room(count);
    if (is_as_given()) return;
    left_->make_room(count);
    right_->make_room(count);
}

Operator<double> WorkingSystem::as_operator(const Apply& f) {
    if (!f) return matrix();
    if (is_as_given()) return standing_for(*given_, f);
    before_f_ = Array<double>(given_->device(), given_->rows().count());
    after_f_ = Array<double>(given_->device(), given_->rows().count());
    return {*matrix_, [this, f](std::span<const double> x, std::span<double> y, double scale) {
                right_->multiply(x, before_f_);
                f(before_f_, after_f_);
                left_->multiply(after_f_, y, scale);
            }};
}

void WorkingSystem::to_working(MultiVector<const double> r, MultiVector<double> working) const {
    if (is_as_given()) return copy_unless_same(given_->device(), r, working);
    left_->multiply_all(r, working);
}

void WorkingSystem::from_working(MultiVector<const double> d, MultiVector<double> x) const {
    if (is_as_given()) return copy_unless_same(given_->device(), d, x);
    right_->multiply_all(d, x);
}

void WorkingSystem::add_correction(double factor, MultiVector<const double> d, MultiVector<double> x) const {
    if (!is_as_given()) return right_->multiply_all(d, x, factor, x);
    for (int k = 0; k < d.count(); ++k) add_scaled(given_->device(), factor, d[k], x[k]);
}

}  // namespace krylith
