// The root lays the file out and reserves its space; then every rank fills in its own rows.

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include <fcntl.h>

#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/lock.hpp"
#include "io/output_file.hpp"

namespace krylith::io {
namespace {

using hdf5::Handle;
using hdf5::Place;

struct NamedVectors {
    const char* name;
    const Vectors& vectors;
};

std::vector<NamedVectors> vectors_in(const Contents& contents) {
    std::vector<NamedVectors> present;
    if (contents.b) present.push_back({"b", *contents.b});
    if (contents.x0) present.push_back({"x0", *contents.x0});
    if (contents.x) present.push_back({"x", *contents.x});
    return present;
}

// A scalar if `shape` is empty.
Handle space_of(const Place& place, const std::vector<GlobalIndex>& shape) {
    const std::vector<hsize_t> lengths(shape.begin(), shape.end());
    return place.own(H5Screate_simple(static_cast<int>(lengths.size()), lengths.data(), nullptr));
}

void add_attribute(const Place& place, hid_t object, const char* name, hid_t type,
                   const std::vector<GlobalIndex>& shape, const void* value) {
    const Handle attribute =
        place.own(H5Acreate2(object, name, type, space_of(place, shape), H5P_DEFAULT, H5P_DEFAULT));
    place.check(H5Awrite(attribute, type, value));
}

// Of variable length, which h5py gives as str and not as bytes.
void add_text(const Place& place, hid_t object, const char* name, const char* text) {
    const Handle type = place.own(H5Tcopy(H5T_C_S1));
    place.check(H5Tset_size(type, H5T_VARIABLE));
    place.check(H5Tset_cset(type, H5T_CSET_UTF8));
    add_attribute(place, object, name, type, {}, static_cast<const void*>(&text));
}

// Without time stamps, so that the same contents give the same bytes.
Handle creation_properties(const Place& place, hid_t kind) {
    Handle properties = place.own(H5Pcreate(kind));
    place.check(H5Pset_obj_track_times(properties, false));
    return properties;
}

void add_dataset(const Place& place, hid_t group, const char* name, hid_t type,
                 const std::vector<GlobalIndex>& shape) {
    const Handle creation = creation_properties(place, H5P_DATASET_CREATE);
    place.check(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
    place.check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    place.own(H5Dcreate2(group, name, type, space_of(place, shape), H5P_DEFAULT, creation, H5P_DEFAULT));
}

void lay_out(const Place& place, const std::string& path, const Contents& contents, GlobalIndex entries,
             std::span<const Attribute> attributes) {
    const Handle access = hdf5::access_without_locks(place);  // No other program knows of the file yet.
    // The oldest form that has checksums on its metadata.
    place.check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
    Handle file = place.own(
        H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation_properties(place, H5P_FILE_CREATE), access));
    add_attribute(place, file, "krylith_format", H5T_NATIVE_INT64, {}, &hdf5::format_version);
    for (const auto& [name, values] : attributes)
        add_attribute(place, file, name, H5T_NATIVE_DOUBLE, {std::ssize(values)}, values.data());
    const Handle pair = hdf5::complex_type(place);
    const auto type_of = [&](const auto& held) -> hid_t {
        return held.is_complex ? pair : H5T_NATIVE_DOUBLE;
    };
    if (contents.A) {
        const std::array shape{contents.A->partition.total(), contents.A->columns};
        const Handle group = place.own(
            H5Gcreate2(file, "A", H5P_DEFAULT, creation_properties(place, H5P_GROUP_CREATE), H5P_DEFAULT));
        add_attribute(place, group, "shape", H5T_NATIVE_INT64, {2}, shape.data());
        add_text(place, group, "encoding-type", "csr_matrix");
        add_text(place, group, "encoding-version", "0.1.0");  // for AnnData
        add_dataset(place, group, "indptr", H5T_NATIVE_INT64, {shape[0] + 1});
        add_dataset(place, group, "indices", H5T_NATIVE_INT64, {entries});
        add_dataset(place, group, "data", type_of(*contents.A), {entries});
    }
    for (const auto& [name, vectors] : vectors_in(contents)) {
        std::vector<GlobalIndex> shape{vectors.partition.total()};
        if (vectors.count != 1) shape.push_back(vectors.count);
        add_dataset(place, file, name, type_of(vectors), shape);
    }
    place.check(H5Fclose(file.release()));
}

GlobalIndex most_bytes(const Contents& contents, GlobalIndex entries, std::span<const Attribute> attributes) {
    constexpr GlobalIndex description_bytes = 16384, value_bytes = 8;
    GlobalIndex values =
        contents.A ? contents.A->partition.total() + 1 + (1 + contents.A->parts()) * entries : 0;
    for (const auto& [name, vectors] : vectors_in(contents))
        values += vectors.partition.total() * vectors.count * vectors.parts();
    for (const Attribute& attribute : attributes) values += std::ssize(attribute.values);
    return description_bytes + values * value_bytes;
}

// Finds a full disk early: MPI-IO can lose a collective write's error, and HDF5 cannot close a file
// that it cannot flush.
void reserve_space(const Place& place, const std::string& path, GlobalIndex bytes) {
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file.is_open() && (fallocate(file.number(), 0, 0, bytes) == 0 || errno == EOPNOTSUPP)) return;
    const std::string cause = system_cause();
    throw machine_error("{}: cannot be written: {}; it needs {}", place.file, cause,
                        readable_bytes(static_cast<double>(bytes)));
}

void write_matrix(const Communicator& writers, hid_t file, const Place& place, const RowBlock& A,
                  GlobalIndex entries_before, bool is_last_rank) {
    std::vector<GlobalIndex> starts(A.row_start.begin(), A.row_start.end() - (is_last_rank ? 0 : 1));
    for (GlobalIndex& start : starts) start += entries_before;
    hdf5::write_slice(writers, file, place.child("indptr"), {A.partition.first(), std::ssize(starts)},
                      starts.data());
    hdf5::write_slice(writers, file, place.child("indices"), {entries_before, A.entries()}, A.column.data());
    hdf5::write_slice(writers, file, place.child("data"), {entries_before, A.entries()}, A.value.data());
}

void write_vectors(const Communicator& writers, hid_t file, const Place& place, const Vectors& vectors) {
    std::vector<double> by_row(vectors.count > 1 ? vectors.values.size() : 0);
    for (std::size_t p = 0, parts = vectors.parts(); p < by_row.size(); ++p)
        by_row[p] = vectors[static_cast<int>(p / parts % vectors.count)]
                           [p / parts / vectors.count * parts + p % parts];
    hdf5::write_slice(writers, file, place, {vectors.partition.first(), vectors.partition.count()},
                      vectors.count > 1 ? by_row.data() : vectors.values.data());
}

}  // namespace

void write_hdf5(const Communicator& comm, const std::string& path, const Contents& contents,
                std::span<const Attribute> attributes) {
    comm.collectively([&] {
        const hdf5::LibraryLock lock(comm);
        const Place place{.file = path, .writing = true};
        const GlobalIndex mine = contents.A ? contents.A->entries() : 0;
        const GlobalIndex entries = comm.sum(mine), entries_before = comm.sum_before(mine);
        OutputFile output(comm, path);
        if (output.is_stream())
            throw machine_error("{}: HDF5 cannot be written to a pipe or a device; name a file", path);
        const std::string& temporary = output.temporary_path();
        if (comm.is_root()) {
            reserve_space(place, temporary, most_bytes(contents, entries, attributes));
            // This empties the file, which gives the space back.
            lay_out(place, temporary, contents, entries, attributes);
            reserve_space(place, temporary, static_cast<GlobalIndex>(std::filesystem::file_size(temporary)));
        }

        const auto write_share = [&](const Communicator& writers) {
            Handle file = hdf5::open_together(writers, temporary, place);
            writers.collectively([&] {
                if (contents.A)
                    write_matrix(writers, file, place.child("A"), *contents.A, entries_before,
                                 comm.rank() == comm.size() - 1);
                for (const auto& [name, vectors] : vectors_in(contents))
                    write_vectors(writers, file, place.child(name), vectors);
            });
            place.check(H5Fclose(file.release()));
            output.sync();
        };
        if (hdf5::can_open_together(comm, temporary)) {
            write_share(comm);
        } else {
            for (int turn = 0; turn < comm.size(); ++turn) {
                comm.agree();
                if (turn == comm.rank()) write_share(Communicator());
            }
        }
        output.commit();
    });
}

}  // namespace krylith::io
