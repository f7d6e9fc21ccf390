#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "solver/matrix/distributed_matrix.hpp"
#include "solver/matrix/index_set.hpp"

// Matrices whose entries are another's, perhaps times fixed factors. Every call is collective.
namespace krylith {

// Makes such a matrix from any that has the source's pattern. Where an entry goes must not depend on its
// value.
using Derivation = std::function<DistributedMatrix<double>(DistributedMatrix<double>& source)>;

// Repeats a derivation for new values alone, on the device.
class ValueMap {
public:
    // `moving` only moves entries. If there are factors, `scaling` moves them likewise and applies those.
    ValueMap(const DistributedMatrix<double>& source, const Derivation& moving,
             const Derivation& scaling = {});

    void apply(DistributedMatrix<double>& source, DistributedMatrix<double>& derived);

private:
    DistributedMatrix<double> map_;
};

class DerivedMatrix {
public:
    // As for ValueMap. The derivations are kept, and the source is not.
    DerivedMatrix(DistributedMatrix<double>& source, Derivation moving, Derivation scaling = {});

    // It keeps its address when this is moved or refreshed.
    DistributedMatrix<double>& matrix() const { return *matrix_; }
    // Takes the values of a matrix with the first source's pattern. Only the first call allocates.
    void refresh(DistributedMatrix<double>& source);

private:
    Derivation moving_, scaling_;
    std::unique_ptr<DistributedMatrix<double>> matrix_;
    std::optional<ValueMap> values_;
};

DerivedMatrix transpose_of(DistributedMatrix<double>& A);
DerivedMatrix submatrix(DistributedMatrix<double>& A, const IndexSet& rows, const IndexSet& columns);
// The same for the present values alone.
DistributedMatrix<double> part_of(DistributedMatrix<double>& A, const IndexSet& rows,
                                  const IndexSet& columns);

}  // namespace krylith
