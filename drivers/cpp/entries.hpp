#pragma once

#include <optional>

#include "drivers/cpp/arrays.hpp"
#include "kernels/sparse_product.hpp"
#include "solver/matrix/intake.hpp"

namespace krylith {

// An array of indices, and the values that it may hold.
struct NamedIndices {
    const char* name;
    Indices indices;
    GlobalIndex least, count;
    const char* meaning;
};

// These throw input errors. The last two take indices in host memory, and count them from 0.
void require_index_forms(int base, std::initializer_list<const Indices*> all);
std::vector<Index> host_indices(const NamedIndices& array, int base);
std::vector<Index> host_row_starts(const Matrix& A);

// The caller's entries, in its own order and numbering, and the way from its values to sorted rows.
class Entries {
public:
    // Checks the sizes that need no look into an array, and returns who owns which rows. Collective.
    static Partition partition_of(const Communicator& comm, const Matrix& A, int parts);

    // Checks the indices, and returns the rows sorted and with repeats summed.
    DeviceRows take(const CallersArrays& arrays, const Partition& partition, const Matrix& A, int parts);
    // Values for those rows, on the device: `values` itself, or made in `room`.
    std::span<const double> in_order(const CallersArrays& arrays, std::span<const double> values,
                                     Array<double>& room) const;

private:
    template <class Column>
    Csr<double, Column> take_as(const CallersArrays& arrays, const Partition& partition, const Matrix& A);
    template <class Column>
    Csr<double, Column> sort(const Device& device, const std::vector<Index>& row_start,
                             std::vector<Index> order, const std::vector<Column>& column);

    std::size_t count_ = 0;
    int parts_ = 1;  // doubles in a value
    // If the entries came unsorted but with no repeats: where each sorted value lies among the caller's.
    Array<Index> order_;
    // With repeats: a matrix of ones, whose product with the caller's values gives the sorted, summed values.
    Csr<double> sums_;
    std::optional<SparseProduct<double>> summing_;
};

}  // namespace krylith
