#pragma once

#include <string>

#include "io/files.hpp"
#include "io/input.hpp"

// Matrix Market files, and vectors as plain text. Collective; call them inside collectively().
namespace krylith::io {

// The matrix, whatever its shape, with any vectors that AMGX appended.
System read_matrix_market(const Communicator& comm, const Input& input, int threads);

// As read_matrix_market, but a vector or a dense array that is not square goes to `b`.
Contents read_matrix_market_contents(const Communicator& comm, const Input& input, int threads);

// The file's columns, or the vector that AMGX appended, split in any way. `rows` is the length that is
// wanted; the caller checks it.
Vectors read_matrix_market_vectors(const Communicator& comm, const Input& input, Role role, GlobalIndex rows,
                                   int threads);

void write_matrix_market(const Communicator& comm, const std::string& path, const RowBlock& A, bool gzip);
void write_matrix_market(const Communicator& comm, const std::string& path, const Vectors& vectors,
                         bool gzip);

}  // namespace krylith::io
