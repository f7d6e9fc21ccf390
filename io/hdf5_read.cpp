// Finds the matrix and the vectors in a file, and reads the vectors.

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <limits>

#include <fmt/format.h>

#include "io/hdf5.hpp"
#include "io/hdf5_lock.hpp"
#include "io/hdf5_sparse.hpp"
#include "io/tar.hpp"
#include "io/text_line.hpp"
#include "io/vectors.hpp"

namespace krylith::io {
namespace {

using hdf5::Object;

// In the order of Role.
constexpr std::array<const char*, 3> vector_names{"b", "x0", "x"};

bool has_vector_name(const Object& object) { return std::ranges::count(vector_names, object.name()) > 0; }

bool is_from_matlab(const Object& object) { return object.has_attribute("MATLAB_class"); }

// MATLAB stores text as integers, and an empty array as its shape.
bool is_dense(const Object& object) {
    if (!object.is_dataset() || object.has_attribute("MATLAB_empty")) return false;
    return object.text_attribute("MATLAB_class") != "char" &&
           (object.holds_numbers() || object.type_class() == H5T_COMPOUND);
}

// A 1-D or 2-D dataset as vectors: `count` of them, each `length` long along `axis`.
struct DenseShape {
    GlobalIndex length = 0, count = 1;
    int axis = 0;
};

DenseShape dense_shape(const Object& dataset) {
    const std::vector<GlobalIndex> shape = dataset.shape();
    if (shape.size() == 1) return {shape[0]};
    if (shape.size() != 2) return {0, 0};
    // Other software saves one vector as a row or as a column alike.
    const bool ours = Object::root_of(dataset.place.file).has_attribute("krylith_format");
    const bool transposed = is_from_matlab(dataset) ? shape[1] != 1 : shape[0] == 1 && !ours;
    return transposed ? DenseShape{shape[1], shape[0], 1} : DenseShape{shape[0], shape[1], 0};
}

bool is_dense_matrix(const Object& object) {
    if (!is_dense(object) || has_vector_name(object)) return false;
    const DenseShape shape = dense_shape(object);
    return shape.length == shape.count && shape.count > 1;
}

Vectors read_dense(const Communicator& comm, const Object& dataset) {
    dataset.require_readable();
    const DenseShape shape = dense_shape(dataset);
    if (shape.count < 1 || shape.count > std::numeric_limits<int>::max() ||
        (shape.length == 0 && shape.count > 1))
        throw input_error("{}: has shape ({}), but vectors are n values, or n by k", dataset.place.text(),
                          fmt::join(dataset.shape(), ", "));
    Vectors vectors{Partition::even(comm, shape.length), static_cast<int>(shape.count)};
    vectors.values = hdf5::read_slice<double>(
        comm, dataset, {vectors.partition.first(), vectors.partition.count(), shape.axis});
    if (shape.axis == 0 && shape.count > 1) {
        const std::vector<double> by_row = vectors.values;
        for (std::size_t i = 0; i < vectors.length(); ++i)
            for (int k = 0; k < vectors.count; ++k) vectors[k][i] = by_row[i * vectors.count + k];
    }
    for (std::size_t i = 0; i < vectors.length(); ++i)
        for (int k = 0; k < vectors.count; ++k)
            if (!std::isfinite(vectors[k][i]))
                throw input_error(
                    "{}: the value in row {}, column {} (counting from 1) is {}; values must be finite",
                    dataset.place.text(), vectors.partition.first() + i + 1, k + 1, vectors[k][i]);
    return vectors;
}

// In MATLAB, a vector computed from a sparse matrix is often sparse itself.
Vectors read_sparse_vectors(const Communicator& comm, const Object& group, GlobalIndex matrix_rows) {
    constexpr int most_vectors = 64;
    const RowBlock A = hdf5::read_sparse(comm, group, {});
    if (A.columns < 1 || A.columns > most_vectors)
        throw input_error(
            "{}: a sparse matrix with {} columns, but sparse vectors may have 1 to {}; save them as "
            "a dense array",
            group.place.text(), A.columns, most_vectors);
    Vectors vectors = dense_columns(comm, A, group.place.text(), matrix_rows);
    return repartition(comm, std::move(vectors), Partition::even(comm, A.partition.total()));
}

Vectors read_as_vectors(const Communicator& comm, const Object& object, GlobalIndex matrix_rows = 0) {
    if (hdf5::is_sparse(object)) return read_sparse_vectors(comm, object, matrix_rows);
    if (!is_dense(object)) throw input_error("{}: is not an array of numbers", object.place.text());
    return read_dense(comm, object);
}

RowBlock read_as_matrix(const Communicator& comm, const Object& object, const ReadOptions& options) {
    if (hdf5::is_sparse(object)) return hdf5::read_sparse(comm, object, options);
    const Vectors columns = read_dense(comm, object);
    RowBlock A{columns.partition, columns.count};
    require_fits_one_rank(std::ssize(columns.values), A.partition.total() * A.columns, "entries");
    A.column.reserve(columns.values.size());
    A.value.reserve(columns.values.size());
    for (Index i = 0; i < A.rows(); ++i) {
        for (int j = 0; j < columns.count; ++j) {
            A.column.push_back(j);
            A.value.push_back(columns[j][i]);
        }
        A.row_start.push_back(static_cast<Index>(A.value.size()));
    }
    return A;
}

// The paths of what a file holds, for choosing one and for messages.
struct Catalogue {
    std::vector<std::string> matrices, arrays;

    // What only a soft link reaches, in another file, counts if there is nothing else of its kind.
    explicit Catalogue(const Object& root) : Catalogue(root, root.all_paths()) {
        if (!matrices.empty() && !arrays.empty()) return;
        Catalogue linked(root, root.soft_links());
        if (matrices.empty()) matrices = std::move(linked.matrices);
        if (arrays.empty()) arrays = std::move(linked.arrays);
    }

    Catalogue(const Object& root, const std::vector<std::string>& paths) {
        std::vector<std::string> dense_matrices;
        std::string inside_matrix = "//";
        for (const std::string& path : paths) {
            // MATLAB keeps the parts of cells and objects in /#refs# and /#subsystem#.
            if (path.starts_with("/#") || path.starts_with(inside_matrix)) continue;
            const auto object = root.find(path);
            if (!object) continue;
            if (hdf5::is_sparse(*object)) {
                (has_vector_name(*object) ? arrays : matrices).push_back(path);
                inside_matrix = path + "/";
            } else if (is_dense(*object)) {
                arrays.push_back(path);
                if (is_dense_matrix(*object)) dense_matrices.push_back(path);
            }
        }
        if (matrices.empty()) matrices = dense_matrices;
    }

    std::string text() const {
        if (matrices.empty() && arrays.empty()) return "it holds no matrix and no array of numbers";
        if (matrices.empty()) return "its arrays are " + listed(arrays);
        return "its matrices are " + listed(matrices) +
               (arrays.empty() ? "" : ", and its arrays " + listed(arrays));
    }
};

Object open_root(const std::string& path) {
    Object root = Object::root_of(path);
    if (const auto version = root.sizes("krylith_format", 1);
        version && version->front() > hdf5::format_version)
        throw input_error(
            "{}: krylith_format is {}, but this version of Krylith reads up to {}; use a newer one", path,
            version->front(), hdf5::format_version);
    return root;
}

Object open_named(const Object& root, const std::string& name) {
    std::optional<Object> object = root.find(name);
    if (!object) throw input_error("{}: there is no {}; {}", root.place.file, name, Catalogue(root).text());
    return std::move(*object);
}

std::optional<Object> find_vectors(const Object& group, Role role) {
    std::optional<Object> object = group.find(vector_names[static_cast<int>(role)]);
    return object && (is_dense(*object) || hdf5::is_sparse(*object)) ? std::move(object) : std::nullopt;
}

std::array<std::pair<Role, std::optional<Vectors>*>, 3> vectors_of(Contents& contents) {
    return {{{Role::rhs, &contents.b}, {Role::guess, &contents.x0}, {Role::solution, &contents.x}}};
}

// A matrix with the b, x0 and x that lie in its group, or else beside it, or else beside `other_path` to it.
Contents read_with_vectors(const Communicator& comm, const Object& root, const Object& matrix, bool named,
                           const ReadOptions& options, const std::string& other_path = "") {
    Contents contents;
    const RowBlock& A = contents.A.emplace(read_as_matrix(comm, matrix, options));
    const Partition& rows = A.partition;
    const GlobalIndex vouched = rows_vouched_for(comm, A);
    const auto find = [&](Role role) {
        const auto beside = [&](const std::filesystem::path& path) {
            return find_vectors(open_named(root, path.parent_path()), role);
        };
        if (std::optional<Object> inside = find_vectors(matrix, role)) return inside;
        std::optional<Object> found = beside(matrix.place.path);
        return found || other_path.empty() ? std::move(found) : beside(other_path);
    };
    for (const auto& [role, slot] : vectors_of(contents)) {
        const std::optional<Object> found = find(role);
        if (!found || found->place.path == matrix.place.path) continue;
        // They may belong to another matrix, and a MATLAB workspace uses x for many things.
        const bool may_be_unrelated =
            (named && matrix.name() != "A") || (role == Role::solution && is_from_matlab(*found));
        if (may_be_unrelated && found->is_dataset() && dense_shape(*found).length != rows.total()) continue;
        Vectors vectors = read_as_vectors(comm, *found, vouched);
        if (vectors.partition.total() == rows.total())
            *slot = repartition(comm, std::move(vectors), rows);
        else if (!may_be_unrelated)
            throw input_error("{}: has {} values, but the matrix {} has {} rows", found->place.text(),
                              vectors.partition.total(), matrix.place.path, rows.total());
    }
    return contents;
}

Contents read_named(const Communicator& comm, const Object& root, const Object& object,
                    const ReadOptions& options) {
    if (hdf5::is_sparse(object) || is_dense_matrix(object))
        return read_with_vectors(comm, root, object, true, options);
    if (!object.is_dataset())
        throw input_error("{}: {} is a group with no indptr, indices and data; {}", root.place.file,
                          object.place.path, Catalogue(root).text());
    Contents contents;
    (object.name() == "x"    ? contents.x
     : object.name() == "x0" ? contents.x0
                             : contents.b) = read_as_vectors(comm, object);
    return contents;
}

Contents read_unnamed(const Communicator& comm, const Object& root, const ReadOptions& options) {
    const Catalogue catalogue(root);
    // A file that keeps its matrix elsewhere, or keeps several, may point to it with /A.
    if (const std::optional<Object> A = root.follow("A"); A && (hdf5::is_sparse(*A) || is_dense_matrix(*A))) {
        const auto other = std::ranges::find_if(catalogue.matrices, [&](const std::string& path) {
            return path != "/A" && open_named(root, path).identity() == A->identity();
        });
        if (other != catalogue.matrices.end())
            return read_with_vectors(comm, root, *A, false, options, *other);
        if (std::ranges::count(root.soft_links(), "/A") > 0)
            return read_with_vectors(comm, root, *A, false, options);
    }
    if (catalogue.matrices.empty()) root.find("A");  // Throws if it is a link that leads nowhere.
    if (catalogue.matrices.size() > 1)
        throw input_error("{0}: holds several matrices: {1}; name one, as in {0}:{2}", root.place.file,
                          listed(catalogue.matrices), catalogue.matrices[0]);
    if (catalogue.matrices.size() == 1)
        return read_with_vectors(comm, root, open_named(root, catalogue.matrices[0]), false, options);
    Contents contents;
    for (const auto& [role, slot] : vectors_of(contents))
        if (const auto found = find_vectors(root, role)) *slot = read_as_vectors(comm, *found);
    if (contents.b || contents.x0 || contents.x) return contents;
    if (catalogue.arrays.size() != 1)
        throw input_error("{}: no sparse matrix, b, x0 or x was found; {}", root.place.file,
                          catalogue.text());
    return read_named(comm, root, open_named(root, catalogue.arrays[0]), options);
}

}  // namespace

bool is_hdf5(const std::string& path) {
    const hdf5::LibraryLock lock;
    // HDF5 looks for its signature at bytes 512, 1024 and so on too, which is where tar puts members.
    return H5Fis_hdf5(path.c_str()) > 0 && !is_tar(Input::of_file(path));
}

Contents read_hdf5(const Communicator& comm, const std::string& path, const std::string& object,
                   const ReadOptions& options) {
    return comm.collectively([&] {
        const hdf5::LibraryLock lock(comm);
        const Object root = open_root(path);
        return object.empty() ? read_unnamed(comm, root, options)
                              : read_named(comm, root, open_named(root, object), options);
    });
}

Vectors read_hdf5_vectors(const Communicator& comm, const std::string& path, const std::string& object,
                          Role role, GlobalIndex matrix_rows) {
    return comm.collectively([&] {
        const hdf5::LibraryLock lock(comm);
        const Object root = open_root(path);
        const auto read = [&](const Object& found) { return read_as_vectors(comm, found, matrix_rows); };
        if (!object.empty()) return read(open_named(root, object));
        if (const auto found = find_vectors(root, role)) return read(*found);
        // An earlier solution is the usual initial guess.
        if (const auto x = find_vectors(root, Role::solution); x && role == Role::guess) return read(*x);
        const Catalogue catalogue(root);
        if (!catalogue.matrices.empty() || catalogue.arrays.size() != 1)
            throw input_error("{0}: there is no /{1}; {2}; name an array as {0}:/NAME", path,
                              vector_names[static_cast<int>(role)], catalogue.text());
        return read(open_named(root, catalogue.arrays[0]));
    });
}

}  // namespace krylith::io
