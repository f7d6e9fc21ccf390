#pragma once

#include "io/files.hpp"
#include "io/hdf5/object.hpp"

namespace krylith::io::hdf5 {

// Whether this is a group that holds, or says that it holds, a sparse matrix.
bool is_sparse(const Object& object);

// The names of the members that read_sparse may read.
std::vector<const char*> parts_of(const Object& group);

// Rows are split by entry count and sorted by column, repeats are summed, and every value is finite.
// Collective.
RowBlock read_sparse(const Communicator& comm, const Object& group, const ReadOptions& options);

}  // namespace krylith::io::hdf5
