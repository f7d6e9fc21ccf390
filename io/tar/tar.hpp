#pragma once

#include <string>

#include "io/files.hpp"
#include "io/input.hpp"

// Tar archives as the SuiteSparse Matrix Collection makes them: NAME/NAME.mtx or .rb, with NAME_b and NAME_x.
namespace krylith::io {

// An archive inside an archive is not one.
bool is_tar(const Input& input);
// `name` starts with a slash. Not collective.
Input tar_member(const Input& tar, const std::string& name);

// Collective; call them inside collectively().
System read_tar(const Communicator& comm, const Input& tar, int threads);
Vectors read_tar_vectors(const Communicator& comm, const Input& tar, Role role, GlobalIndex rows,
                         int threads);

}  // namespace krylith::io
