#pragma once

#include <array>
#include <string>
#include <vector>

#include "io/hdf5/lzf.hpp"
#include "io/hdf5/object.hpp"

namespace krylith::test {

// Makes an HDF5 file as other software might, on one rank. Whatever has the same name is replaced.
class Hdf5Builder {
public:
    using Handle = io::hdf5::Handle;
    using Numbers = std::vector<double>;

    explicit Hdf5Builder(const std::string& path, hid_t creation = H5P_DEFAULT)
        : place_{path}, file_(place_.own(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, H5P_DEFAULT))) {}

    void dataset(const std::string& name, const Numbers& values, hid_t type = H5T_IEEE_F64LE,
                 const std::vector<hsize_t>& shape = {}) const {
        const Handle made = create(name, type, shape.empty() ? std::vector<hsize_t>{values.size()} : shape);
        if (!values.empty())
            place_.check(H5Dwrite(made, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
    }

    void matrix(const std::string& group, const Numbers& shape, const Numbers& indptr, const Numbers& indices,
                const Numbers& data) const {
        dataset(group + "/indptr", indptr, H5T_STD_I32LE);
        dataset(group + "/indices", indices, H5T_STD_I32LE);
        dataset(group + "/data", data);
        numbers(group, "shape", shape);
    }

    void complex_dataset(const std::string& name, hsize_t length) const {
        const Handle type = place_.own(H5Tcreate(H5T_COMPOUND, 16));
        place_.check(H5Tinsert(type, "r", 0, H5T_NATIVE_DOUBLE));
        place_.check(H5Tinsert(type, "i", 8, H5T_NATIVE_DOUBLE));
        const Numbers parts(2 * length, 1);
        place_.check(
            H5Dwrite(create(name, type, {length}), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, parts.data()));
    }

    // If it is chunked, the first chunk alone is written.
    void unwritten_dataset(const std::string& name, hsize_t length, bool chunked) const {
        const Handle creation = place_.own(H5Pcreate(H5P_DATASET_CREATE));
        const hsize_t one = 1, origin = 0;
        if (chunked) place_.check(H5Pset_chunk(creation, 1, &one));
        const Handle made = create(name, H5T_STD_I64LE, {length}, creation);
        if (chunked) place_.check(H5Dwrite_chunk(made, H5P_DEFAULT, 0, &origin, sizeof origin, &origin));
    }

    // Bytes, in chunks that are stored as given. `stated` is the chunk's size in the filter's settings.
    void lzf_dataset(const std::string& name, hsize_t chunk, unsigned stated,
                     const std::vector<std::string>& blocks) const {
        const io::hdf5::QuietErrors may_be_absent;
        H5Zunregister(io::lzf_filter);  // HDF5 creates no dataset for a filter that only decodes.
        const Handle creation = place_.own(H5Pcreate(H5P_DATASET_CREATE));
        const std::array<unsigned, 3> settings{4, 261, stated};
        place_.check(H5Pset_chunk(creation, 1, &chunk));
        place_.check(H5Pset_filter(creation, io::lzf_filter, H5Z_FLAG_OPTIONAL, 3, settings.data()));
        const Handle made = create(name, H5T_STD_U8LE, {chunk * blocks.size()}, creation);
        hsize_t origin = 0;
        for (const std::string& block : blocks) {
            place_.check(H5Dwrite_chunk(made, H5P_DEFAULT, 0, &origin, block.size(), block.data()));
            origin += chunk;
        }
    }

    void text_dataset(const std::string& name, const std::string& value, bool variable_length) const {
        const Handle type = place_.own(H5Tcreate(H5T_STRING, variable_length ? H5T_VARIABLE : value.size()));
        const char* characters = value.c_str();
        place_.check(H5Dwrite(create(name, type, {}), type, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                              variable_length ? static_cast<const void*>(&characters) : characters));
    }

    void numbers(const std::string& object, const char* name, const Numbers& values) const {
        attribute(object, name, H5T_NATIVE_DOUBLE, {values.size()}, values.data());
    }

    void text(const std::string& object, const char* name, const std::string& value,
              bool variable_length = true) const {
        const Handle type = place_.own(H5Tcreate(H5T_STRING, variable_length ? H5T_VARIABLE : value.size()));
        const char* characters = value.c_str();
        attribute(object, name, type, {},
                  variable_length ? static_cast<const void*>(&characters) : characters);
    }

    void comment(const char* object, const char* text) const {
        place_.check(H5Oset_comment_by_name(file_, object, text, H5P_DEFAULT));
    }

    void external_link(const char* name, const std::string& file, const char* object) const {
        remove(name);
        place_.check(H5Lcreate_external(file.c_str(), object, file_, name, H5P_DEFAULT, H5P_DEFAULT));
    }

    void soft_link(const char* name, const char* object) const {
        remove(name);
        place_.check(H5Lcreate_soft(object, file_, name, H5P_DEFAULT, H5P_DEFAULT));
    }

    void hard_link(const char* name, const char* object) const {
        place_.check(H5Lcreate_hard(file_, object, file_, name, H5P_DEFAULT, H5P_DEFAULT));
    }

    // Its values lie in a dataset of another file or, if `object` is null, in a raw file.
    void dataset_stored_in(const char* name, hsize_t length, const std::string& file,
                           const char* object) const {
        const Handle creation = place_.own(H5Pcreate(H5P_DATASET_CREATE)), all = space({length});
        place_.check(object != nullptr ? H5Pset_virtual(creation, all, file.c_str(), object, all)
                                       : H5Pset_external(creation, file.c_str(), 0, length * sizeof(double)));
        create(name, H5T_IEEE_F64LE, {length}, creation);
    }

    void remove(const std::string& name) const {
        const io::hdf5::QuietErrors may_be_absent;
        H5Ldelete(file_, name.c_str(), H5P_DEFAULT);
    }

private:
    Handle space(const std::vector<hsize_t>& shape) const {
        return place_.own(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
    }

    Handle create(const std::string& name, hid_t type, const std::vector<hsize_t>& shape,
                  hid_t creation = H5P_DEFAULT) const {
        remove(name);
        const Handle linking = place_.own(H5Pcreate(H5P_LINK_CREATE));
        place_.check(H5Pset_create_intermediate_group(linking, 1));
        return place_.own(
            H5Dcreate2(file_, name.c_str(), type, space(shape), linking, creation, H5P_DEFAULT));
    }

    void attribute(const std::string& object, const char* name, hid_t type, const std::vector<hsize_t>& shape,
                   const void* value) const {
        const Handle owner = place_.own(H5Oopen(file_, object.c_str(), H5P_DEFAULT));
        if (H5Aexists(owner, name) > 0) place_.check(H5Adelete(owner, name));
        place_.check(H5Awrite(
            place_.own(H5Acreate2(owner, name, type, space(shape), H5P_DEFAULT, H5P_DEFAULT)), type, value));
    }

    io::hdf5::Place place_;
    Handle file_;
};

}  // namespace krylith::test
