// Reads the objects that choice.hpp finds.

#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/hdf5/choice.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/lock.hpp"
#include "io/hdf5/sparse.hpp"
#include "io/tar/tar.hpp"
#include "io/vectors.hpp"
#include "solver/matrix/complex_rows.hpp"

namespace krylith::io {
namespace {

using hdf5::Object;

Vectors read_dense(const Communicator& comm, const Object& dataset, int threads) {
    dataset.require_readable(true);
    const hdf5::DenseShape shape = dense_shape(dataset);
    if (shape.count < 1 || shape.count > std::numeric_limits<int>::max() ||
        (shape.length == 0 && shape.count > 1))
        throw input_error("{}: has shape ({}), but vectors are n values, or n by k", dataset.place.text(),
                          fmt::join(dataset.shape(), ", "));
    Vectors vectors{
        Partition::even(comm, shape.length), static_cast<int>(shape.count), {}, dataset.is_complex()};
    const std::size_t parts = vectors.parts();
    vectors.values = hdf5::read_slice<double>(
        comm, dataset, {vectors.partition.first(), vectors.partition.count(), shape.axis}, threads);
    if (shape.axis == 0 && shape.count > 1) {
        const std::vector<double> by_row = vectors.values;
        for (std::size_t i = 0; i < vectors.length(); ++i)
            for (int k = 0; k < vectors.count; ++k)
                vectors[k][i] = by_row[(i / parts * vectors.count + k) * parts + i % parts];
    }
    for (std::size_t i = 0; i < vectors.length(); ++i)
        for (int k = 0; k < vectors.count; ++k)
            if (!std::isfinite(vectors[k][i]))
                throw input_error(
                    "{}: the value in row {}, column {} (counting from 1) is {}; values must be finite",
                    dataset.place.text(), vectors.partition.first() + i / parts + 1, k + 1,
                    value_text(vectors.at(i / parts, k), vectors.is_complex));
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

Vectors read_as_vectors(const Communicator& comm, const Object& object, GlobalIndex matrix_rows = 0,
                        int threads = 1) {
    if (hdf5::is_sparse(object)) return read_sparse_vectors(comm, object, matrix_rows);
    if (!is_dense(object)) throw input_error("{}: is not an array of numbers", object.place.text());
    return read_dense(comm, object, threads);
}

RowBlock read_as_matrix(const Communicator& comm, const Object& object, const ReadOptions& options) {
    if (hdf5::is_sparse(object)) return hdf5::read_sparse(comm, object, options);
    const Vectors columns = read_dense(comm, object, options.threads);
    RowBlock A{.partition = columns.partition, .columns = columns.count, .is_complex = columns.is_complex};
    require_fits_one_rank(std::ssize(columns.values), A.partition.total() * A.columns, "entries");
    A.column.reserve(columns.values.size());
    A.value.reserve(columns.values.size());
    for (Index i = 0; i < A.rows(); ++i) {
        for (int j = 0; j < columns.count; ++j) {
            A.column.push_back(j);
            A.value.push_back(columns.at(i, j).re);
            if (A.is_complex) A.value.push_back(columns.at(i, j).im);
        }
        A.row_start.push_back(static_cast<Index>(A.column.size()));
    }
    return A;
}

std::array<std::pair<Role, std::optional<Vectors>*>, 3> vectors_of(Contents& contents) {
    return {{{Role::rhs, &contents.b}, {Role::guess, &contents.x0}, {Role::solution, &contents.x}}};
}

Contents read_chosen(const Communicator& comm, const Object& root, const hdf5::Choice& choice,
                     const ReadOptions& options) {
    Contents contents;
    if (!choice.matrix) {
        for (const auto& [role, slot] : vectors_of(contents))
            if (const auto found = choice.vectors(root, role)) *slot = read_as_vectors(comm, found->object);
        return contents;
    }
    const RowBlock& A = contents.A.emplace(read_as_matrix(comm, *choice.matrix, options));
    const Partition& rows = A.partition;
    const GlobalIndex vouched = rows_vouched_for(comm, A);
    for (const auto& [role, slot] : vectors_of(contents)) {
        const std::optional<hdf5::ChosenVectors> found = choice.vectors(root, role);
        if (!found) continue;
        const auto& [object, may_be_unrelated] = *found;
        if (may_be_unrelated && object.is_dataset() && dense_shape(object).length != rows.total()) continue;
        Vectors vectors = read_as_vectors(comm, object, vouched, options.threads);
        if (vectors.partition.total() == rows.total())
            *slot = repartition(comm, std::move(vectors), rows);
        else if (!may_be_unrelated)
            throw input_error("{}: has {} values, but the matrix {} has {} rows", object.place.text(),
                              vectors.partition.total(), choice.matrix->place.path, rows.total());
    }
    return contents;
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
        const Object root = hdf5::open_root(path);
        return read_chosen(comm, root, choose_contents(root, object), options);
    });
}

Vectors read_hdf5_vectors(const Communicator& comm, const std::string& path, const std::string& object,
                          Role role, GlobalIndex matrix_rows) {
    return comm.collectively([&] {
        const hdf5::LibraryLock lock(comm);
        return read_as_vectors(comm, choose_vectors(hdf5::open_root(path), object, role), matrix_rows);
    });
}

}  // namespace krylith::io
