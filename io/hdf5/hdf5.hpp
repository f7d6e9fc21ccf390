#pragma once

#include <string>

#include "io/files.hpp"

// Krylith's HDF5 layout, and the sparse layouts of AnnData, Binsparse, h5sparse and MATLAB v7.3.
// `object` is a path within the file, or empty to take what the file holds.
namespace krylith::io {

// Looks at a regular file's signature, on this rank alone.
bool is_hdf5(const std::string& path);
// As the functions of files.hpp, and like them not collective. The rest is.
std::vector<LinkedFile> files_linked_from_hdf5(const std::string& path, const std::string& object,
                                               std::optional<Role> role);
std::vector<std::string> files_linked_beside_hdf5_guess(const std::string& path, const std::string& object);
bool hdf5_holds_more_than_vectors(const std::string& path);

Contents read_hdf5(const Communicator& comm, const std::string& path, const std::string& object,
                   const ReadOptions& options);

// Rows are split evenly. `matrix_rows` is the length that is wanted, if it is known; the caller checks it.
Vectors read_hdf5_vectors(const Communicator& comm, const std::string& path, const std::string& object,
                          Role role, GlobalIndex matrix_rows = 0);

// Of the file as a whole.
struct Attribute {
    const char* name;
    std::vector<double> values;
};
void write_hdf5(const Communicator& comm, const std::string& path, const Contents& contents,
                std::span<const Attribute> attributes = {});

}  // namespace krylith::io
