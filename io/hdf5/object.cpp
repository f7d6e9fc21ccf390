#include "io/hdf5/object.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>

#include <fcntl.h>
#include <sys/file.h>

#include "io/descriptor.hpp"
#include "io/hdf5/storage.hpp"

namespace krylith::io::hdf5 {
namespace {

bool is_number(H5T_class_t kind) {
    return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;  // h5py's booleans are an enum
}

using PartNames = std::array<const char*, 2>;

std::optional<PartNames> names_of_parts(hid_t type) {
    if (H5Tget_class(type) != H5T_COMPOUND || H5Tget_nmembers(type) != 2) return {};
    const auto has_number = [&](const char* name) {
        const int member = H5Tget_member_index(type, name);
        const H5T_class_t kind = member < 0 ? H5T_NO_CLASS : H5Tget_member_class(type, member);
        return kind == H5T_FLOAT || kind == H5T_INTEGER;
    };
    for (const PartNames& names : {PartNames{"r", "i"}, {"real", "imag"}, {"re", "im"}})
        if (std::ranges::all_of(names, has_number)) return names;
    return {};
}

GlobalIndex value_count(const Object& dataset) {
    return H5Sget_simple_extent_npoints(dataset.place.own(H5Dget_space(dataset.id)));
}

// `read` fills a buffer with `count` values of `type`; a string of variable length comes alone.
template <class Read>
std::string read_text(const Place& place, hid_t type, std::size_t count, Read read) {
    std::string text;
    if (place.check(H5Tis_variable_str(type)) > 0) {
        char* characters = nullptr;
        place.check(read(static_cast<void*>(&characters)));
        const std::unique_ptr<char, herr_t (*)(void*)> owner(characters, H5free_memory);
        if (characters != nullptr) text = characters;
    } else {
        text.resize(H5Tget_size(type) * count);
        place.check(read(text.data()));
        text.resize(std::strlen(text.c_str()));
    }
    return text.erase(text.find_last_not_of(' ') + 1);  // Fortran pads with spaces.
}

// After damaged metadata, HDF5 1.10 reports an "infinite loop" as it shuts down, unless printing is off.
// It shuts down in MPI_Finalize or at exit, and both run the latest callback first.
void silence_shutdown() {
    static constexpr auto silence = [] { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); };
    std::atexit(silence);
    int started = 0, ended = 0, key = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started == 0 || ended != 0) return;
    const auto on_finalize = [](MPI_Comm, int, void*, void*) {
        silence();
        return MPI_SUCCESS;
    };
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    MPI_Comm_free_keyval(&key);
}

// HDF5 gives up if it cannot lock a file, whether a writer holds it or the file system has no locks.
// Only the first is a reason not to read it.
bool has_writer(const std::string& file) {
    const Descriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    return opened.is_open() && flock(opened.number(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

// The paths of the links below the root that lead somewhere, and are soft or are not.
std::vector<std::string> links_below(const Object& root, bool soft) {
    using Links = std::vector<std::pair<std::string, H5L_type_t>>;
    Links links;
    const auto add = [](hid_t, const char* name, const H5L_info_t* link, void* list) -> herr_t {
        static_cast<Links*>(list)->emplace_back(name, link->type);
        return 0;
    };
    root.place.check(H5Lvisit(root.id, H5_INDEX_NAME, H5_ITER_INC, add, &links));
    std::vector<std::string> paths;
    for (const auto& [name, type] : links)
        if ((type == H5L_TYPE_SOFT) == soft && (type == H5L_TYPE_HARD || root.follow(name)))
            paths.push_back("/" + name);
    return paths;
}

}  // namespace

Handle access_without_locks(const Place& place) {
    Handle access = place.own(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && H5_VERS_MINOR == 10)
    place.check(H5Pset_file_locking(access, false, true));
#endif
    return access;
}

Handle complex_type(const Place& place, hid_t like) {
    const PartNames names = (like < 0 ? std::nullopt : names_of_parts(like)).value_or(PartNames{"r", "i"});
    Handle type = place.own(H5Tcreate(H5T_COMPOUND, 2 * sizeof(double)));
    for (std::size_t k = 0; k < 2; ++k)
        place.check(H5Tinsert(type, names[k], k * sizeof(double), H5T_NATIVE_DOUBLE));
    return type;
}

void Place::fail() const {
    std::string reason = "no reason given";
    const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
        if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
        return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &reason);
    std::erase(reason, '\n');
    static std::once_flag first_failure;
    std::call_once(first_failure, silence_shutdown);
    // The variable overrides what a program asks for.
    if (reason.find("unable to lock") != std::string::npos)
        throw machine_error(
            "{}: the file system cannot lock it; set HDF5_USE_FILE_LOCKING=FALSE in the environment "
            "(HDF5: {})",
            file, reason);
    if (writing)
        throw machine_error("{}: cannot be written; check the disk's free space (HDF5: {})", file, reason);
    if (reason.find("version") != std::string::npos)
        throw input_error(
            "{}: the file is damaged, or needs a newer HDF5 than {}.{}; in h5py, save it without libver "
            "(HDF5: {})",
            text(), H5_VERS_MAJOR, H5_VERS_MINOR, reason);
    throw input_error("{}: the file is truncated or damaged; copy or write it again (HDF5: {})", text(),
                      reason);
}

Object Object::root_of(const std::string& file) {
    const Place place{file};
    const Handle unlocked = access_without_locks(place);
    hid_t id = H5Fopen(file.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
    if (id < 0) {
        if (has_writer(file))
            throw input_error("{}: cannot be locked; close the program that is writing it", file);
        id = H5Fopen(file.c_str(), H5F_ACC_RDONLY, unlocked);
    }
    // The file stays open for as long as any object in it does.
    const Handle opened = place.own(id);
    return {place, place.own(H5Oopen(opened, "/", H5P_DEFAULT))};
}

std::optional<Object> Object::find(const std::string& name) const {
    std::optional<Object> found(Object{place, place.own(H5Oopen(id, ".", H5P_DEFAULT)), files_left});
    for (const std::filesystem::path& part : std::filesystem::path(name).relative_path()) {
        if (part.empty() || part == ".") continue;
        if (found->is_dataset()) return std::nullopt;
        const Place next = found->place.child(part);
        if (next.check(H5Lexists(found->id, part.c_str(), H5P_DEFAULT)) == 0) return std::nullopt;
        H5L_info_t link;
        next.check(H5Lget_info(found->id, part.c_str(), &link, H5P_DEFAULT));
        std::optional<Object> member =
            link.type == H5L_TYPE_HARD
                ? Object{next, next.own(H5Oopen(found->id, part.c_str(), H5P_DEFAULT)), found->files_left}
                : found->follow(part);
        if (!member)
            throw input_error("{}: a link to an object or a file that is missing, or is being written",
                              next.text());
        found.emplace(std::move(*member));
    }
    return found;
}

std::optional<Object> Object::follow(const std::string& link) const {
    std::set<std::string> left = files_left;
    const Handle access = place.own(H5Pcreate(H5P_LINK_ACCESS));
    const auto note = [](const char* from, const char*, const char*, const char*, unsigned*, hid_t,
                         void* files) -> herr_t {
        static_cast<std::set<std::string>*>(files)->insert(from);
        return 0;
    };
    place.check(H5Pset_elink_cb(access, note, &left));
    if (Handle opened(H5Oopen(id, link.c_str(), access)); opened >= 0)
        return Object{place.child(link), std::move(opened), left};

    place.check(H5Pset_elink_fapl(access, access_without_locks(place)));
    Object unlocked{place.child(link), Handle(H5Oopen(id, link.c_str(), access)), left};
    if (unlocked.id < 0 || has_writer(unlocked.file())) return std::nullopt;
    return unlocked;
}

std::vector<std::string> Object::members() const {
    std::vector<std::string> names;
    const auto add = [](hid_t, const char* name, const H5L_info_t*, void* list) -> herr_t {
        static_cast<std::vector<std::string>*>(list)->emplace_back(name);
        return 0;
    };
    place.check(H5Literate(id, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names));
    return names;
}

std::vector<std::string> Object::files_named() const {
    std::vector<std::string> files;
    const auto add = [](hid_t group, const char* name, const H5L_info_t* link, void* list) -> herr_t {
        if (link->type != H5L_TYPE_EXTERNAL) return 0;
        std::vector<char> value(link->u.val_size);
        const char* file = nullptr;
        if (H5Lget_val(group, name, value.data(), value.size(), H5P_DEFAULT) >= 0 &&
            H5Lunpack_elink_val(value.data(), value.size(), nullptr, &file, nullptr) >= 0)
            static_cast<std::vector<std::string>*>(list)->emplace_back(file);
        return 0;
    };
    place.check(H5Literate(id, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &files));
    return files;
}

std::vector<std::string> Object::all_paths() const {
    std::vector<std::string> paths = links_below(*this, false);
    paths.insert(paths.begin(), "/");
    return paths;
}

std::vector<std::string> Object::soft_links() const { return links_below(*this, true); }

std::string Object::file() const {
    std::string name(place.check(H5Fget_name(id, nullptr, 0)), '\0');
    place.check(H5Fget_name(id, name.data(), name.size() + 1));
    return name;
}

bool Object::has_user_block() const {
    hsize_t bytes = 0;
    place.check(H5Pget_userblock(place.own(H5Fget_create_plist(place.own(H5Iget_file_id(id)))), &bytes));
    return bytes > 0;
}

std::pair<std::string, hobj_ref_t> Object::identity() const {
    hobj_ref_t address = 0;
    place.check(H5Rcreate(&address, id, ".", H5R_OBJECT, H5I_INVALID_HID));
    return {std::filesystem::weakly_canonical(file()), address};
}

bool Object::has_dataset(const std::string& name) const {
    const auto member = find(name);
    return member && member->is_dataset();
}

std::string Object::text_attribute(const char* name) const {
    if (!has_attribute(name)) return "";
    const Handle attribute = place.own(H5Aopen(id, name, H5P_DEFAULT));
    const Handle type = place.own(H5Aget_type(attribute));
    if (H5Tget_class(type) != H5T_STRING ||
        H5Sget_simple_extent_npoints(place.own(H5Aget_space(attribute))) != 1)
        throw input_error("{}: the attribute {} must be one string", place.text(), name);
    return read_text(place, type, 1, [&](void* buffer) { return H5Aread(attribute, type, buffer); });
}

std::optional<std::vector<GlobalIndex>> Object::sizes(const char* name, int count) const {
    std::vector<double> numbers(count, -1);
    if (has_attribute(name)) {
        const Handle attribute = place.own(H5Aopen(id, name, H5P_DEFAULT));
        if (is_number(H5Tget_class(place.own(H5Aget_type(attribute)))) &&
            H5Sget_simple_extent_npoints(place.own(H5Aget_space(attribute))) == count)
            place.check(H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()));
    } else if (const auto dataset = find(name); dataset && dataset->is_dataset()) {
        dataset->require_readable();
        if (value_count(*dataset) == count)
            place.check(
                H5Dread(dataset->id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data()));
    } else {
        return std::nullopt;
    }
    const auto is_size = [](double number) {
        return number >= 0 && number < 0x1p53 && number == std::floor(number);
    };
    if (!std::ranges::all_of(numbers, is_size))
        throw input_error("{}: {} must be {} whole number{} from 0 to 2^53", place.text(), name, count,
                          count == 1 ? "" : "s");
    return std::vector<GlobalIndex>(numbers.begin(), numbers.end());
}

std::vector<GlobalIndex> Object::shape() const {
    const Handle space = place.own(H5Dget_space(id));
    std::vector<hsize_t> lengths(place.check(H5Sget_simple_extent_ndims(space)));
    place.check(H5Sget_simple_extent_dims(space, lengths.data(), nullptr));
    return {lengths.begin(), lengths.end()};
}

H5T_class_t Object::type_class() const { return place.check(H5Tget_class(place.own(H5Dget_type(id)))); }

bool Object::holds_numbers() const { return is_number(type_class()); }

bool Object::is_complex() const { return names_of_parts(place.own(H5Dget_type(id))).has_value(); }

void Object::require_readable(bool may_be_complex) const {
    if (is_complex() && !may_be_complex)
        throw input_error("{}: the values are complex, but must be real", place.text());
    if (type_class() == H5T_COMPOUND && !is_complex())
        throw input_error("{}: holds a compound type; complex values are two numbers named r and i",
                          place.text());
    if (!holds_numbers() && !is_complex())
        throw input_error("{}: holds neither integers nor floating-point numbers", place.text());
    require_stored(*this);
}

double Object::single_number() const {
    require_readable();
    if (value_count(*this) != 1)
        throw input_error("{}: must hold one value, not {}", place.text(), value_count(*this));
    double number = 0;
    place.check(H5Dread(id, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &number));
    return number;
}

std::string Object::text(GlobalIndex most_bytes) const {
    const Handle type = place.own(H5Dget_type(id));
    const GlobalIndex count = value_count(*this);
    const bool is_text = type_class() == H5T_STRING ? count == 1 : holds_numbers() && H5Tget_size(type) == 1;
    if (!is_text || count < 0 || count * static_cast<GlobalIndex>(H5Tget_size(type)) > most_bytes)
        throw input_error("{}: must be one string, or an array of bytes, of at most {} bytes", place.text(),
                          most_bytes);
    require_stored(*this);
    return read_text(place, type, count,
                     [&](void* buffer) { return H5Dread(id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer); });
}

}  // namespace krylith::io::hdf5
