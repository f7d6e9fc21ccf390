#pragma once

#include <string>

#include "io/files.hpp"

// What the readers do alike to get vectors. Collective.
namespace krylith::io {

// A's columns. Refuses a dense form far larger than A, unless it is a few columns of a length that a matrix
// vouches for, `matrix_rows`. `place` starts the message.
Vectors dense_columns(const Communicator& comm, const RowBlock& A, const std::string& place,
                      GlobalIndex matrix_rows);

// The `matrix_rows` for vectors in the same file as A. Empty rows do not count: a tiny file can claim
// millions.
GlobalIndex rows_vouched_for(const Communicator& comm, const RowBlock& A);

// Splits vectors as `rows`. Another length is an error that ends in `advice`.
Vectors fit_to_rows(const Communicator& comm, Vectors vectors, const Partition& rows, const std::string& name,
                    const std::string& advice);

// Of a file with a matrix, the vectors that have this role; or the matrix's columns, if it is oblong and
// alone.
Vectors vectors_in_role(const Communicator& comm, System system, Role role, const std::string& name,
                        GlobalIndex matrix_rows);

// Such as "right-hand side".
const char* name_of(Role role);

}  // namespace krylith::io
