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

std::unique_ptr<Matrix> moved(Matrix& A, const Array<double>& new_number,
                              const std::vector<GlobalIndex>& old_rows) {
    const Partition parts = Partition::of_counts(A.comm(), std::ssize(old_rows));
    return with_rows_moved(*with_columns_moved(A, new_number, parts), old_rows);
}

}  // namespace

void WorkingSystem::rescale(Rescaling rescaling) {
    const auto& [row_scale, column_scale, new_column] = rescaling_.emplace(std::move(rescaling));
    Matrix& A = *given_;
    const Device& device = A.device();
    matrix_ = beside(A, A.rows(), A.rows(), rescaled(A, row_scale, column_scale, new_column));
    left_ =
        beside(A, A.rows(), A.rows(), one_entry_rows(device, own_numbers(A), to_device(device, row_scale)));
    right_ =
        beside(A, A.rows(), A.rows(), one_entry_rows(device, new_column, to_device(device, column_scale)));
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
    move_ = {std::move(new_number), std::move(old_rows)};
}

// The working matrix that other values on A's pattern would give, with or without the scalings.
std::unique_ptr<Matrix> WorkingSystem::transformed(Array<double> values, bool scaled) const {
    const Device& device = given_->device();
    auto A = std::make_unique<Matrix>(given_->with_values(std::move(values)));
    if (rescaling_) {
        const Array<double> one = ones(device, A->rows());
        A = beside(*A, A->rows(), A->rows(),
                   rescaled(*A, scaled ? rescaling_->row_scale : one, scaled ? rescaling_->column_scale : one,
                            rescaling_->new_column));
    }
    return move_ ? moved(*A, move_->new_number, move_->old_rows) : std::move(A);
}

// Each working value is one of A's times a factor, which makes the update a sparse product. Transforming the
// entries' numbers shows which one, and transforming ones shows the factor.
bool WorkingSystem::follow_values() {
    if (is_as_given()) return true;
    const Communicator& comm = given_->comm();
    const Device& device = given_->device();
    if (!value_map_) {
        const Partition from = Partition::of_counts(comm, given_->local().entries);
        Array<double> factors = to_device(device, transformed(ones(device, from), true)->values());
        const auto sources =
            transformed(sequence(device, from.count(), static_cast<double>(from.first()), 1), false);
        value_map_ = std::make_unique<Matrix>(
            given_->sibling(Partition::of_counts(comm, matrix_->local().entries), from,
                            one_entry_rows(device, sources->values(), std::move(factors))));
    }
    comm.agree();
    value_map_->multiply(given_->values(), matrix_->values());
    return !comm.any(static_cast<bool>(find_non_finite(device, matrix_->values(), 0)));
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

void WorkingSystem::to_working(std::span<const double> r, std::span<double> working) const {
    if (!is_as_given()) left_->multiply(r, working);
}

void WorkingSystem::add_correction(double factor, std::span<const double> d, std::span<double> x) const {
    if (is_as_given()) return add_scaled(given_->device(), factor, d, x);
    right_->multiply(d, x, factor, x.data());
}

}  // namespace krylith
