#pragma once

#include <optional>
#include <span>

#include "solver/matrix/distributed_matrix.hpp"

namespace krylith {

// Nodes whose rows have the same columns, wherever those rows lie. Arrays are on the device, with a value for
// each of the rank's rows. Collective.
class Twins {
public:
    // Empty unless every row is one of the same number, from 2 to `most`, and short enough for a product. It
    // keeps the matrix's address.
    static std::optional<Twins> find(DistributedMatrix<double>& A, int most);

    int count() const { return count_; }
    // Numbered in the order of their first rows.
    const Array<double>& nodes() const { return nodes_; }
    // 0 for the row of each node that has the largest key, 1 for the next, and so on.
    Array<double> ranked_by(std::span<const double> keys) const;

private:
    Twins(DistributedMatrix<double>& A, int count);

    DistributedMatrix<double>* A_;
    int count_;
    Array<double> hashes_, nodes_;
};

}  // namespace krylith
