#pragma once

#include "io/files.hpp"
#include "io/input.hpp"

// What other programs write when asked to dump a matrix. The readers are collective; call them inside
// collectively(). Their vectors are split in any way.
namespace krylith::io {

// SciPy's and NumPy's .npz and .npy, and MATLAB's files before v7.3. They hold variables, of which the
// input's `object` may name one.
bool is_numpy(const Input& input);
bool is_matlab(const Input& input);
inline bool has_variables(const Input& input) { return is_numpy(input) || is_matlab(input); }
Contents read_variables(const Communicator& comm, const Input& input, int threads);
Vectors read_variable_vectors(const Communicator& comm, const Input& input, Role role, GlobalIndex rows);
// Not collective.
bool holds_one_vector_variable(const Input& input);

// hypre's IJ text, in a file for each of its ranks: NAME.00000, NAME.00001 and so on. Any one stands for all.
bool is_hypre_matrix(const Input& input);
bool is_hypre_vector(const Input& input);
// Those that exist, or else the path alone. Not collective.
std::vector<std::string> hypre_parts(const std::string& path);
RowBlock read_hypre(const Communicator& comm, const Input& input, int threads);

// Rows, columns and values as text or CSV. Ask last: it takes any table with three columns or more.
bool looks_like_triplets(const Input& input);
System read_triplets(const Communicator& comm, const Input& input, int threads);

}  // namespace krylith::io
