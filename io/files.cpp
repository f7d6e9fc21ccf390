#include "io/files.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/dumps/dumps.hpp"
#include "io/formats.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/matrix_market/matrix_market.hpp"
#include "io/output_file.hpp"
#include "io/tar/tar.hpp"
#include "io/text_line.hpp"
#include "io/vectors.hpp"

namespace krylith::io {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> known_endings{".mtx", ".mtx.gz", ".h5", ".hdf5"};

std::string_view ending_of(const std::string& path) {
    const std::string name = lower_case(path);
    for (const std::string_view ending : known_endings)
        if (name.ends_with(ending)) return ending;
    if (const std::string file = path_of(path); file != path)
        throw input_error(
            "{}: an output is a whole file, and cannot be added to {}; give it a file of its own", path,
            file);
    throw input_error("{}: the name must give the format by ending in one of: {}", path,
                      fmt::join(known_endings, ", "));
}

std::string object_of(const std::string& name, const std::string& path) {
    return path.size() >= name.size() ? "" : name.substr(path.size() + 1);
}

bool is_hdf5_file(const std::string& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored) && is_hdf5(path);
}

// A file that exists, and the object in it that is meant, if any.
struct Source {
    std::string path, object;

    explicit Source(const std::string& name) : path(path_of(name)), object(object_of(name, path)) {
        if (name.empty()) throw input_error("the name of an input file is empty");
        std::error_code error;
        const fs::file_status status = fs::status(path, error);
        if (error) throw input_error("{}: cannot be read: {}", path, error.message());
        if (fs::is_directory(status)) throw input_error("{}: this is a folder; name a file in it", path);
        if (!fs::is_regular_file(status))
            throw input_error(
                "{}: ranks cannot read their own parts of a pipe or a device; save it as a file", path);
    }

    Input input() const {
        Input file = Input::of_file(path);
        if (object.empty()) return file;
        if (is_tar(file)) return tar_member(file, object);
        file.object = object;
        if (has_variables(file)) return file;
        throw input_error(
            "{}: only an HDF5, NumPy or MATLAB file or a tar archive has objects such as {}; give the path "
            "alone",
            path, object);
    }
};

int threads_of(const ReadOptions& options) { return std::max(options.threads, 1); }

}  // namespace

std::string path_of(const std::string& name) {
    std::error_code ignored;
    if (fs::exists(name, ignored)) return name;
    if (fs::exists(name + ".00000", ignored)) return name + ".00000";  // as hypre names its first part
    // A folder's name may end in a colon too.
    for (std::size_t colon = name.find(":/"); colon != std::string::npos; colon = name.find(":/", colon + 1))
        if (!fs::is_directory(name.substr(0, colon + 1), ignored)) return name.substr(0, colon);
    return name;
}

std::vector<LinkedFile> files_linked_from(const std::string& name, std::optional<Role> role) {
    const std::string path = path_of(name);
    if (is_hdf5_file(path)) return files_linked_from_hdf5(path, object_of(name, path), role);
    std::vector<LinkedFile> others;
    for (const std::string& part : hypre_parts(path))
        if (part != path) others.push_back({part, role == Role::guess});
    return others;
}

std::vector<std::string> files_linked_beside_guess(const std::string& name) {
    const std::string path = path_of(name);
    if (!is_hdf5_file(path)) return {};
    return files_linked_beside_hdf5_guess(path, object_of(name, path));
}

bool holds_more_than_vectors(const std::string& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return false;
    return is_hdf5(path) ? hdf5_holds_more_than_vectors(path) : holds_several_things(Input::of_file(path));
}

System read_system(const Communicator& comm, const std::string& name, const ReadOptions& options) {
    return comm.collectively([&] {
        const Source source(name);
        if (!is_hdf5(source.path)) return system_in(comm, source.input(), threads_of(options));
        return as_system(read_hdf5(comm, source.path, source.object, options), name);
    });
}

Contents read_contents(const Communicator& comm, const std::string& name, const ReadOptions& options) {
    return comm.collectively([&] {
        const Source source(name);
        if (is_hdf5(source.path)) return read_hdf5(comm, source.path, source.object, options);
        return contents_of(comm, source.input(), threads_of(options));
    });
}

Vectors read_vectors(const Communicator& comm, const std::string& name, Role role, const Partition& rows,
                     const std::string& option, const ReadOptions& options) {
    return comm.collectively([&] {
        const Source source(name);
        Vectors vectors = is_hdf5(source.path)
                              ? read_hdf5_vectors(comm, source.path, source.object, role, rows.total())
                              : vectors_in(comm, source.input(), role, rows.total(), threads_of(options));
        return fit_to_rows(comm, std::move(vectors), rows, name, "check " + option);
    });
}

bool write_contents(const Communicator& comm, const std::string& path, const Contents& contents) {
    return comm.collectively([&] {
        const std::string_view ending = ending_of(path);
        if (ending == ".h5" || ending == ".hdf5") {
            write_hdf5(comm, path, contents);
            return true;
        }
        const bool gzip = ending == ".mtx.gz";
        std::vector<const Vectors*> vectors;
        for (const std::optional<Vectors>* held : {&contents.x, &contents.b, &contents.x0})
            if (*held) vectors.push_back(&**held);
        if (contents.A) {
            write_matrix_market(comm, path, *contents.A, gzip);
            return vectors.empty();
        }
        if (vectors.empty()) throw input_error("{}: there is no matrix or vector to write", path);
        write_matrix_market(comm, path, *vectors.front(), gzip);
        return vectors.size() == 1;
    });
}

void require_writable(const Communicator& comm, const std::string& path) {
    comm.collectively([&] {
        ending_of(path);
        require_writable_path(comm, path);
    });
}

}  // namespace krylith::io
