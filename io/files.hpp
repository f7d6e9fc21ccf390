#pragma once

#include <optional>
#include <string>
#include <vector>

#include "solver/matrix/system.hpp"

// Reading and writing, in whichever format a file has. Every function is collective.
// A name is a path, or `FILE:/object` for one object in an HDF5 file, one member of a tar archive, or one
// variable of NumPy's or MATLAB's.
namespace krylith::io {

enum class Layout { unstated, csr, csc };

struct ReadOptions {
    Layout layout = Layout::unstated;  // for HDF5 files that do not say
    int threads = 1;                   // on each rank
};

// Which of a file's vectors is meant: /b, /x0 or /x in HDF5.
enum class Role { rhs, guess, solution };

// A matrix of any shape, with the vectors stored beside it. Rows are split by entry count and sorted
// by column, repeats are summed, and every value is finite.
System read_system(const Communicator& comm, const std::string& name, const ReadOptions& options = {});

// Vectors for a matrix whose rows are split as `rows`. Another length is an error that points to `option`.
Vectors read_vectors(const Communicator& comm, const std::string& name, Role role, const Partition& rows,
                     const std::string& option, const ReadOptions& options = {});

// All that a file holds: a system, or vectors with no matrix.
struct Contents {
    std::optional<RowBlock> A;
    std::optional<Vectors> b, x0, x;
    std::string note;  // as in System
};
Contents read_contents(const Communicator& comm, const std::string& name, const ReadOptions& options = {});

// Writes in the format that the path's ending gives. False if that format left some vectors out.
bool write_contents(const Communicator& comm, const std::string& path, const Contents& contents);

// Throws, before any work is done, what write_contents would throw for this path's name or folder.
void require_writable(const Communicator& comm, const std::string& path);

// The rest is not collective.

// The path in a name, without any `:/object`.
std::string path_of(const std::string& name);

struct LinkedFile {
    std::string path;
    bool is_guess = false;  // whether it gives nothing but a guess, or the x beside a matrix
};
// The other files of one of hypre's dumps, or those that HDF5's external links lead to, or through, when a
// name is read: as the vectors of a role, or without one as a system.
std::vector<LinkedFile> files_linked_from(const std::string& name, std::optional<Role> role = {});
// Those that the links in the group around a guess name, read or not.
std::vector<std::string> files_linked_beside_guess(const std::string& name);

// Whether replacing a file would lose anything but one set of vectors. False if it does not exist.
bool holds_more_than_vectors(const std::string& path);

}  // namespace krylith::io
