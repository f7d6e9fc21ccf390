// What would be lost with a file: the other files that hold its data, and all that it holds itself.

#include <climits>
#include <filesystem>
#include <map>

#include "io/hdf5.hpp"
#include "io/hdf5_lock.hpp"

namespace krylith::io {
namespace {

namespace fs = std::filesystem;
using hdf5::Object;

// The sources of a virtual dataset, or the raw files of one with external storage, as the dataset names them.
std::vector<std::string> storage_of(const Object& dataset) {
    const hdf5::Place& place = dataset.place;
    const hdf5::Handle creation = place.own(H5Dget_create_plist(dataset.id));
    const bool is_virtual = H5Pget_layout(creation) == H5D_VIRTUAL;
    std::size_t count = place.check(H5Pget_external_count(creation));
    if (is_virtual) place.check(H5Pget_virtual_count(creation, &count));
    std::vector<std::string> names;
    for (unsigned k = 0; k < count; ++k) {
        std::vector<char> name(PATH_MAX + 1);
        place.check(is_virtual ? H5Pget_virtual_filename(creation, k, name.data(), PATH_MAX)
                               : H5Pget_external(creation, k, PATH_MAX, name.data(), nullptr, nullptr));
        names.emplace_back(name.data());
    }
    return names;
}

// Follows every link, of any kind, and so reaches all that a reader could.
struct Walk {
    std::map<std::string, bool> holds_input;  // for each file: whether it gives more than a guess
    std::set<std::pair<std::string, hobj_ref_t>> groups_seen;

    void enter(const Object& group) {
        if (!groups_seen.insert(group.identity()).second) return;
        for (const std::string& link : group.members()) {
            try {
                follow(group, link);
            } catch (const Error&) {
                // One damaged object must not hide the links after it.
            }
        }
    }

    void follow(const Object& group, const std::string& link) {
        std::set<std::string> files;
        const std::optional<Object> member = group.follow(link, &files);
        if (member) files.insert(member->file());
        const bool is_dataset = member && member->is_dataset();
        if (is_dataset)
            for (const std::string& name : storage_of(*member))  // HDF5 tries both folders.
                files.insert({name, fs::path(member->file()).parent_path() / name});
        for (const std::string& file : files) holds_input[file] |= is_dataset && link != "x0" && link != "x";
        if (member && H5Iget_type(member->id) == H5I_GROUP) enter(*member);
    }
};

bool has_foreign_attributes(const Object& object) {
    const auto is_foreign = [](hid_t, const char* name, const H5A_info_t*, void*) -> herr_t {
        return std::string_view(name) != "krylith_format" ? 1 : 0;
    };
    return object.place.check(
               H5Aiterate2(object.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, is_foreign, nullptr)) > 0;
}

}  // namespace

std::vector<LinkedFile> files_linked_from_hdf5(const std::string& path) {
    const hdf5::LibraryLock lock;
    Walk walk;
    try {
        walk.enter(Object::root_of(path));
    } catch (const Error&) {
        // Reading the file will say what is wrong with it, if that matters.
    }
    walk.holds_input.erase(path);
    std::vector<LinkedFile> files;
    files.reserve(walk.holds_input.size());
    for (const auto& [file, holds_input] : walk.holds_input) files.push_back({file, !holds_input});
    return files;
}

bool hdf5_holds_more_than_vectors(const std::string& path) {
    const hdf5::LibraryLock lock;
    const Object root = Object::root_of(path);
    // One dataset, in groups that hold nothing else.
    for (const std::string& name : root.all_paths()) {
        const std::optional<Object> object = root.find(name);
        if (!object || object->file() != path || has_foreign_attributes(*object)) return true;
        if (object->is_dataset()) return false;
        if (H5Iget_type(object->id) != H5I_GROUP || object->members().size() > 1) return true;
    }
    return !root.members().empty();
}

}  // namespace krylith::io
