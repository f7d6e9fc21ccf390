#pragma once

#include "io/files.hpp"
#include "io/input.hpp"

// PETSc's binary files, with 32- or 64-bit indices and real or complex values in double precision.
namespace krylith::io {

bool is_petsc(const Input& input);
// Whether it starts with a vector, and not with a matrix.
bool is_petsc_vector(const Input& input);
// Whether the file ends with the vectors that can be read, so that it holds no other object. Not collective.
bool ends_with_its_vectors(const Input& input);

// The rest is collective; call it inside collectively().

// The first matrix. The two vectors after it, if they are of its length, are `b` and `x0`.
System read_petsc(const Communicator& comm, const Input& input);
// Split in any way. `rows` is the length that is wanted; the caller checks it.
Vectors read_petsc_vectors(const Communicator& comm, const Input& input, Role role, GlobalIndex rows);

}  // namespace krylith::io
