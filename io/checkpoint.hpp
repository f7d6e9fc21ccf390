#pragma once

#include <optional>
#include <string>
#include <vector>

#include "solver/matrix/system.hpp"

// A solve's progress, in a form that does not depend on the ranks. Every function is collective.
namespace krylith::io {

struct Checkpoint {
    Vectors x;                                   // the best iterates
    std::vector<std::vector<double>> histories;  // as in a result, for each; empty if it is not begun
};

// Of every entry of A and b, whatever the partition.
std::uint64_t fingerprint(const Communicator& comm, const RowBlock& A, const Vectors& b, int threads);

// Empty if there is no such file. One that is damaged, or is not of the system with this fingerprint and
// these right-hand sides, is an input error.
std::optional<Checkpoint> read_checkpoint(const Communicator& comm, const std::string& path,
                                          std::uint64_t system, const Vectors& b);

// Replaces the file only once the new one is whole and on the disk.
void write_checkpoint(const Communicator& comm, const std::string& path, std::uint64_t system,
                      Checkpoint checkpoint);

}  // namespace krylith::io
