#include "solver/matrix/derived.hpp"

#include <utility>

#include "kernels/portable/rows.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/matrix/algebra.hpp"
#include "solver/matrix/transfer.hpp"

namespace krylith {
namespace {

// Each derived value is one of the source's times a factor, which makes the update a sparse product.
// Deriving from the entries' numbers shows which one, and deriving from ones shows the factor.
DistributedMatrix<double> map_of_values(const DistributedMatrix<double>& source, const Derivation& moving,
                                        const Derivation& scaling) {
    const Device& device = source.device();
    const Partition from = Partition::of_counts(source.comm(), source.local().entries);
    const auto derived_values = [&](const Derivation& derive, double first, double step) {
        DistributedMatrix<double> probe = source.with_values(sequence(device, from.count(), first, step));
        return to_device(device, derive(probe).values());
    };
    const Array<double> numbers = derived_values(moving, static_cast<double>(from.first()), 1);
    const auto count = static_cast<Index>(numbers.size());
    Array<double> factors = scaling ? derived_values(scaling, 1, 0) : sequence(device, count, 1, 0);
    const Partition to = Partition::of_counts(source.comm(), count);
    return source.sibling(to, from, one_entry_rows(device, numbers, std::move(factors)));
}

}  // namespace

ValueMap::ValueMap(const DistributedMatrix<double>& source, const Derivation& moving,
                   const Derivation& scaling)
    : map_(map_of_values(source, moving, scaling)) {}

void ValueMap::apply(DistributedMatrix<double>& source, DistributedMatrix<double>& derived) {
    map_.comm().agree();
    map_.multiply(source.values(), derived.values());
}

DerivedMatrix::DerivedMatrix(DistributedMatrix<double>& source, Derivation moving, Derivation scaling)
    : moving_(std::move(moving)),
      scaling_(std::move(scaling)),
      matrix_(std::make_unique<DistributedMatrix<double>>(scaling_ ? scaling_(source) : moving_(source))) {}

void DerivedMatrix::refresh(DistributedMatrix<double>& source) {
    if (!values_) values_.emplace(source, moving_, scaling_);
    values_->apply(source, *matrix_);
}

DerivedMatrix transpose_of(DistributedMatrix<double>& A) {
    return {A, [](const DistributedMatrix<double>& source) {
                return transposed(source, ProductKernel::fastest);
            }};
}

DistributedMatrix<double> part_of(DistributedMatrix<double>& A, const IndexSet& rows,
                                  const IndexSet& columns) {
    const Device& device = A.device();
    const Partition& kept = columns.partition();
    const Array<double> new_numbers = sequence(device, kept.count(), static_cast<double>(kept.first()), 1);
    Array<double> new_column = sequence(device, A.columns().count(), -1, 0);
    columns.prolong(new_numbers, new_column);
    return DistributedMatrix<double>::from_global(
        A.comm(), device, rows.partition(), kept,
        take_part(device, A.local(), rows.numbers(), extended(A, new_column)));
}

DerivedMatrix submatrix(DistributedMatrix<double>& A, const IndexSet& rows, const IndexSet& columns) {
    return {A, [rows, columns](DistributedMatrix<double>& source) { return part_of(source, rows, columns); }};
}

}  // namespace krylith
