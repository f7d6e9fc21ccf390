#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/complex.hpp"
#include "solver/comm/partition.hpp"

namespace krylith {

// This rank's rows of a sparse matrix, on the host, with global column numbers from 0.
struct RowBlock {
    Partition partition;
    GlobalIndex columns = 0;
    std::vector<Index> row_start{0};
    std::vector<GlobalIndex> column;
    std::vector<double> value;
    bool is_complex = false;  // then each entry has two values: its real and its imaginary part

    int parts() const { return is_complex ? 2 : 1; }
    Complex at(Index p) const { return is_complex ? pair_at(value.data(), p) : value[p]; }
    Index rows() const { return partition.count(); }
    Index entries() const { return row_start.back(); }
};

// This rank's rows of one or more dense vectors, on the host, one vector after another.
struct Vectors {
    Partition partition;
    int count = 1;
    std::vector<double> values;
    bool is_complex = false;  // as in RowBlock

    int parts() const { return is_complex ? 2 : 1; }
    Complex at(std::size_t i, int k) const {
        const double* first = values.data() + length() * k + i * parts();
        return is_complex ? pair_at(first, 0) : *first;
    }
    std::span<double> operator[](int k) { return {values.data() + length() * k, length()}; }
    std::span<const double> operator[](int k) const { return {values.data() + length() * k, length()}; }
    // In doubles.
    std::size_t length() const { return std::size_t(partition.count()) * parts(); }
};

// What a file or a generator gives. The vectors are split as the matrix's rows are.
struct System {
    RowBlock A;
    std::optional<Vectors> b, x0, x;
    std::string note;  // what its reader had to assume
};

// Sorts each row by column, and sums repeated entries in the order given.
void sort_and_sum(RowBlock& A);

// Rows travel between ranks with their lengths in place of their offsets. offsets_of refuses more than one
// rank can hold of a matrix of `all_entries`.
std::vector<Index> lengths_of(std::span<const Index> row_start);
std::vector<Index> offsets_of(std::span<const Index> lengths, GlobalIndex all_entries);

// Moves rows between ranks, keeping their order. Collective.
RowBlock repartition(const Communicator& comm, RowBlock A, const Partition& target);
Vectors repartition(const Communicator& comm, Vectors vectors, const Partition& target);
System repartition(const Communicator& comm, System system, const Partition& target);

// The partition that gives the root everything.
Partition all_on_root(const Communicator& comm, GlobalIndex rows);

}  // namespace krylith
