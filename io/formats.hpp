#pragma once

#include "io/files.hpp"
#include "io/input.hpp"

// Hands an input that is not HDF5 to the reader that its first bytes call for.
// Collective; call them inside collectively().
namespace krylith::io {

// Whether the input says that it is a matrix or a vector, as plain numbers do not. Not collective.
bool declares_format(const Input& input);

// Whether it is an archive, or a system in a format that keeps vectors beside the matrix. Not collective.
bool holds_several_things(const Input& input);

// Refuses vectors with no matrix. Not collective.
System as_system(Contents held, const std::string& name);

// As the functions of files.hpp.
System system_in(const Communicator& comm, const Input& input, int threads);
Contents contents_of(const Communicator& comm, const Input& input, int threads);
// Split in any way. `rows` is the length that is wanted; the caller checks it.
Vectors vectors_in(const Communicator& comm, const Input& input, Role role, GlobalIndex rows, int threads);

}  // namespace krylith::io
