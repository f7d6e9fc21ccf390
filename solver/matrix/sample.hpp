#pragma once

#include <span>
#include <vector>

#include "solver/matrix/distributed_matrix.hpp"
#include "solver/matrix/system.hpp"

namespace krylith {

// A few rows of a matrix, on the root's host. What is true of most rows shows in a few dozen, whatever the
// size.
class Sample {
public:
    struct Row {
        std::span<const GlobalIndex> column;
        std::span<const double> value;

        // Such as a boundary condition's, which says nothing of the equations.
        bool is_trivial() const;
    };

    // The root's list counts, in any order and with repeats. Collective.
    Sample(const DistributedMatrix<double>& A, std::vector<GlobalIndex> rows);

    // These are for the root, and for rows that it listed.
    Row operator[](GlobalIndex row) const;
    double at(GlobalIndex row, GlobalIndex column) const;

private:
    std::vector<GlobalIndex> numbers_;
    RowBlock rows_;
};

// Up to `most` numbers below `total`, which depend on nothing else.
std::vector<GlobalIndex> scattered_numbers(GlobalIndex total, GlobalIndex most);

}  // namespace krylith
