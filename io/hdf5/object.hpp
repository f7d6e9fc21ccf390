#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <hdf5.h>

#include "kernels/types.hpp"
#include "solver/comm/communicator.hpp"
#include "solver/errors.hpp"

// The HDF5 C library, with owned handles and with errors that name the file and the object.
namespace krylith::io::hdf5 {

constexpr GlobalIndex format_version = 1;

// Owns an identifier of any kind.
class Handle {
public:
    explicit Handle(hid_t id) : id_(id) {}
    Handle(Handle&& other) noexcept : id_(other.release()) {}
    ~Handle() {
        if (id_ >= 0) H5Idec_ref(id_);
    }
    operator hid_t() const { return id_; }
    hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

private:
    hid_t id_;
};

// Keeps HDF5 from printing errors, and then gives the caller's setting back.
class QuietErrors {
public:
    QuietErrors() {
        H5Eget_auto2(H5E_DEFAULT, &printer_, &stream_);
        H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    }
    ~QuietErrors() { H5Eset_auto2(H5E_DEFAULT, printer_, stream_); }
    QuietErrors(const QuietErrors&) = delete;
    QuietErrors& operator=(const QuietErrors&) = delete;

private:
    H5E_auto2_t printer_ = nullptr;
    void* stream_ = nullptr;
};

// What is being read or written, for messages.
struct Place {
    std::string file;
    std::string path = "/";
    bool writing = false;

    std::string text() const { return path == "/" ? file : file + ":" + path; }
    Place child(const std::string& name) const {
        return {file, (path == "/" ? path : path + "/") + name, writing};
    }

    // Passes on the result of an HDF5 call, or throws the library's reason for its failure.
    template <class Result>
    Result check(Result result) const {
        if (result < 0) fail();
        return result;
    }
    Handle own(hid_t id) const { return Handle(check(id)); }
    [[noreturn]] void fail() const;
};

// Properties for opening a file without locking it.
Handle access_without_locks(const Place& place);

// A group or a dataset in a file that each rank has opened by itself, so that nothing here is collective.
struct Object {
    Place place;
    Handle id;
    std::set<std::string> files_left{};  // by the external links on the way from the root to here

    static Object root_of(const std::string& file);
    // Nothing if `name`, which may have several parts, does not exist.
    std::optional<Object> find(const std::string& name) const;
    // Nothing if the link is absent or leads nowhere.
    std::optional<Object> follow(const std::string& link) const;
    // The names of a group's links.
    std::vector<std::string> members() const;
    // The files that a group's external links name, as they name them. None is opened.
    std::vector<std::string> files_named() const;
    // The paths of the groups and datasets at and below the root. Soft links would list them twice.
    std::vector<std::string> all_paths() const;
    // The paths of those soft links below the root that lead somewhere.
    std::vector<std::string> soft_links() const;

    // The file that holds it, which is not the place's if an external link led here.
    std::string file() const;
    // Whether that file starts with bytes that are not HDF5's.
    bool has_user_block() const;
    // Equal for all paths that lead to one object.
    std::pair<std::string, hobj_ref_t> identity() const;

    std::string name() const { return place.path.substr(place.path.rfind('/') + 1); }
    bool is_dataset() const { return H5Iget_type(id) == H5I_DATASET; }
    bool has_dataset(const std::string& name) const;

    bool has_attribute(const char* name) const { return place.check(H5Aexists(id, name)) > 0; }
    // Empty if there is no such attribute.
    std::string text_attribute(const char* name) const;
    // Exactly `count` whole numbers, none negative, from an attribute or else a member dataset.
    std::optional<std::vector<GlobalIndex>> sizes(const char* name, int count) const;

    // The rest is for datasets.
    std::vector<GlobalIndex> shape() const;
    H5T_class_t type_class() const;
    bool holds_numbers() const;
    // A compound of two numbers named r and i, as h5py has it, real and imag, as MATLAB does, or re and im.
    bool is_complex() const;
    // Refuses what is not numbers, cannot be decoded, or claims more values than the file holds.
    void require_readable(bool may_be_complex = false) const;
    double single_number() const;
    // One string, or an array of bytes.
    std::string text(GlobalIndex most_bytes) const;
};

// Two doubles, with the names that a dataset's complex type has; or by default with h5py's.
Handle complex_type(const Place& place, hid_t like = H5I_INVALID_HID);

// Of a dataset's positions along `axis`, `count` from `first` on; along any other axis, all.
struct Slice {
    GlobalIndex first = 0, count = 0;
    int axis = 0;
};

// Moves each rank's slice, which is in row-major order in memory. Slices must not overlap. Collective.
// Instantiated for GlobalIndex and double. A complex value is two doubles.
template <class T>
std::vector<T> read_slice(const Communicator& comm, const Object& dataset, Slice slice, int threads);
// `comm` holds the ranks that opened `file` together.
template <class T>
void write_slice(const Communicator& comm, hid_t file, const Place& dataset, Slice slice, const T* values);

// Whether open_together can serve these ranks with this file. Collective.
bool can_open_together(const Communicator& comm, const std::string& path);
// Collective, and so is closing the file: whatever may throw while it is open goes in comm.collectively().
Handle open_together(const Communicator& comm, const std::string& path, const Place& place);

}  // namespace krylith::io::hdf5
