// What would be lost with a file: the other files that hold its data, and all that it holds itself.

#include <filesystem>
#include <map>

#include "io/hdf5/choice.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/lock.hpp"
#include "io/hdf5/sparse.hpp"

namespace krylith::io {
namespace {

namespace fs = std::filesystem;
using hdf5::Object;

// Reading will say what is wrong. Until then, one damaged object must not hide the others.
template <class Step>
void attempt(Step step) {
    try {
        step();
    } catch (const Error&) {
        return;
    }
}

// The files that objects lie in, or are reached through.
struct Reach {
    std::map<std::string, bool> holds_input;  // for each file: whether it gives more than a guess

    void add(const Object& object, bool is_guess) {
        holds_input[object.file()] |= !is_guess;
        for (const std::string& file : object.files_left) holds_input[file] |= !is_guess;
        if (!hdf5::is_sparse(object)) return;
        for (const char* name : hdf5::parts_of(object))
            if (const std::optional<Object> part = object.follow(name); part && part->is_dataset())
                add(*part, is_guess);
    }

    void add_contents(const Object& root, const std::string& object) {
        const hdf5::Choice choice = choose_contents(root, object);
        attempt([&] {
            if (choice.matrix) add(*choice.matrix, false);
        });
        for (const Role role : {Role::rhs, Role::guess, Role::solution})
            attempt([&] {
                if (const auto found = choice.vectors(root, role)) add(found->object, role != Role::rhs);
            });
    }
};

bool has_annotations(const Object& object) {
    if (H5Oget_comment(object.id, nullptr, 0) > 0) return true;
    const auto is_foreign = [](hid_t, const char* name, const H5A_info_t*, void*) -> herr_t {
        return std::string_view(name) != "krylith_format" ? 1 : 0;
    };
    return object.place.check(
               H5Aiterate2(object.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, is_foreign, nullptr)) > 0;
}

}  // namespace

std::vector<LinkedFile> files_linked_from_hdf5(const std::string& path, const std::string& object,
                                               std::optional<Role> role) {
    const hdf5::LibraryLock lock;
    Reach reach;
    attempt([&] {
        const Object root = Object::root_of(path);
        if (role)
            reach.add(choose_vectors(root, object, *role), role == Role::guess);
        else
            reach.add_contents(root, object);
    });
    reach.holds_input.erase(path);
    std::vector<LinkedFile> files;
    files.reserve(reach.holds_input.size());
    for (const auto& [file, holds_input] : reach.holds_input) files.push_back({file, !holds_input});
    return files;
}

std::vector<std::string> files_linked_beside_hdf5_guess(const std::string& path, const std::string& object) {
    const hdf5::LibraryLock lock;
    std::vector<std::string> files;
    attempt([&] {
        const Object root = Object::root_of(path);
        const fs::path guess = choose_vectors(root, object, Role::guess).place.path;
        const std::optional<Object> group = root.find(guess.parent_path());
        if (!group) return;
        const fs::path folder = fs::path(group->file()).parent_path();
        // HDF5 looks in the working folder only if the file is not beside the link's own.
        std::error_code ignored;
        for (const std::string& name : group->files_named())
            files.push_back(fs::exists(folder / name, ignored) ? (folder / name).string() : name);
    });
    return files;
}

bool hdf5_holds_more_than_vectors(const std::string& path) {
    const hdf5::LibraryLock lock;
    const Object root = Object::root_of(path);
    if (root.has_user_block()) return true;
    // One dataset, in groups that hold nothing else.
    for (const std::string& name : root.all_paths()) {
        const std::optional<Object> object = root.find(name);
        if (!object || object->file() != path || has_annotations(*object)) return true;
        if (object->is_dataset()) return false;
        if (H5Iget_type(object->id) != H5I_GROUP || object->members().size() > 1) return true;
    }
    return !root.members().empty();
}

}  // namespace krylith::io
