#include "io/tar/tar.hpp"

#include <algorithm>
#include <exception>
#include <filesystem>
#include <map>
#include <new>
#include <set>
#include <vector>

#include <archive.h>
#include <archive_entry.h>

#include "io/formats.hpp"
#include "io/text_line.hpp"
#include "io/vectors.hpp"
#include "solver/errors.hpp"

namespace krylith::io {
namespace {

namespace fs = std::filesystem;

// The regular files, by paths that start with a slash.
using Members = std::map<std::string, Input>;

std::string member_path(const std::string& name) {
    return (fs::path("/") / fs::path(name).relative_path()).lexically_normal();
}

// libarchive's view of the unpacked bytes. Exceptions must not pass through it.
struct Feed {
    InputStream stream;
    std::vector<char> buffer = std::vector<char>(std::size_t{1} << 16);
    std::exception_ptr failure = nullptr;

    static la_ssize_t next(archive* /*reader*/, void* self, const void** bytes) {
        Feed& feed = *static_cast<Feed*>(self);
        *bytes = feed.buffer.data();
        try {
            return static_cast<la_ssize_t>(feed.stream.read(feed.buffer.data(), feed.buffer.size()));
        } catch (...) {
            feed.failure = std::current_exception();
            return ARCHIVE_FATAL;
        }
    }
};

Error damaged(const Input& tar, const char* cause) {
    return input_error("{}: the archive is damaged or cut short ({}); copy or download it again", tar.name,
                       cause != nullptr ? cause : "unexpected end");
}

// Reads the whole archive, so that its checksum is verified before any member is believed.
Members members_of(const Input& tar) {
    constexpr int most_members = 10'000, end_mark_bytes = 512;
    Feed feed{InputStream(tar)};
    const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
    if (!reader) throw std::bad_alloc();
    const auto check = [&](la_ssize_t status) {
        if (feed.failure) std::rethrow_exception(feed.failure);
        // The warning is of a name that this locale cannot spell.
        if (status < 0 && status != ARCHIVE_WARN) throw damaged(tar, archive_error_string(reader.get()));
        return status;
    };
    archive_read_support_format_tar(reader.get());
    check(archive_read_open(reader.get(), &feed, nullptr, Feed::next, nullptr));

    Members members;
    archive_entry* entry = nullptr;
    for (int count = 1; check(archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF; ++count) {
        if (count > most_members)
            throw input_error("{}: over the limit of {} members; unpack it, and give the matrix file in it",
                              tar.name, most_members);
        if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_pathname(entry) == nullptr) continue;
        const std::string path = member_path(archive_entry_pathname(entry));
        if (archive_entry_sparse_count(entry) > 0)
            throw input_error("{}: {} is stored with holes; pack it without --sparse", tar.name, path);
        Input member{.path = tar.path,
                     .name = tar.name + ":" + path,
                     .packing = tar.packing,
                     .is_member = true,
                     .offset = archive_filter_bytes(reader.get(), 0),
                     .bytes = archive_entry_size(entry),
                     .start = std::string(Input::start_bytes, '\0')};
        member.start.resize(std::max<la_ssize_t>(
            0, check(archive_read_data(reader.get(), member.start.data(), member.start.size()))));
        members[path] = std::move(member);  // As in unpacking, the last of a name wins.
    }
    // libarchive takes an archive that is cut between two members as whole.
    const std::int64_t length = feed.stream.finish();
    for (const auto& [path, member] : members)
        if (member.bytes < 0 || member.bytes > length - member.offset - end_mark_bytes)
            throw damaged(tar, nullptr);
    return members;
}

std::string without_ending(const std::string& path) { return fs::path(path).replace_extension(); }

// The matrices and vectors in an archive, and the main one among them.
class Collection {
public:
    explicit Collection(const Input& tar) : members_(members_of(tar)) {
        std::erase_if(members_, [](const auto& member) {
            const fs::path path = member.first;
            if (path.filename().string().starts_with("._")) return true;  // macOS's attributes
            // By name too, so that a damaged file is reported and not passed over.
            return path.extension() != ".mtx" && path.extension() != ".rb" && !declares_format(member.second);
        });
        const std::vector<std::string> mains = main_paths();
        if (mains.empty())
            throw input_error("{}: the archive holds no Matrix Market, Rutherford-Boeing or PETSc file",
                              tar.name);
        if (mains.size() > 1)
            throw input_error("{0}: holds several matrices: {1}; name one, as in {0}:{2}", tar.name,
                              listed(mains), mains[0]);
        main_ = mains[0];
    }

    const Input& main() const { return members_.at(main_); }

    // Null if there is none.
    const Input* companion(const char* suffix) const {
        const std::string wanted = without_ending(main_) + suffix;
        for (const auto& [path, member] : members_)
            if (without_ending(path) == wanted) return &member;
        return nullptr;
    }

private:
    // Those named as their folder is; or else those that are not another's NAME_something.
    std::vector<std::string> main_paths() const {
        std::set<std::string, std::less<>> stems;
        for (const auto& [path, member] : members_) stems.insert(without_ending(path));
        const auto is_companion = [&](std::string_view path) {
            for (std::size_t k = path.rfind('/'); k < path.size(); ++k)
                if (path[k] == '_' && stems.contains(path.substr(0, k))) return true;
            return false;
        };
        std::vector<std::string> namesakes, independent;
        for (const auto& [path, member] : members_) {
            if (fs::path(path).stem() == fs::path(path).parent_path().filename()) namesakes.push_back(path);
            if (!is_companion(path)) independent.push_back(path);
        }
        return namesakes.empty() ? independent : namesakes;
    }

    Members members_;
    std::string main_;
};

}  // namespace

bool is_tar(const Input& input) {
    constexpr std::size_t magic_at = 257;
    return !input.is_member && input.start.find('\0') < magic_at &&
           input.start.find("ustar", magic_at) == magic_at;
}

Input tar_member(const Input& tar, const std::string& name) {
    const Members members = members_of(tar);
    if (const auto found = members.find(member_path(name)); found != members.end()) return found->second;
    std::vector<std::string> paths;
    for (const auto& [path, member] : members) paths.push_back(path);
    throw input_error("{}: there is no {}; it holds {}", tar.name, name,
                      paths.empty() ? "no file" : listed(paths));
}

System read_tar(const Communicator& comm, const Input& tar, int threads) {
    const Collection collection(tar);
    System system = system_in(comm, collection.main(), threads);
    const Partition& rows = system.A.partition;
    const bool square = system.A.columns == rows.total();
    const GlobalIndex vouched = rows_vouched_for(comm, system.A);
    const auto read = [&](const Input& member, Role role) {
        return fit_to_rows(comm, vectors_in(comm, member, role, vouched, threads), rows, member.name,
                           "to read the matrix alone, give " + collection.main().name);
    };
    if (const Input* b = collection.companion("_b")) system.b = read(*b, Role::rhs);
    if (const Input* x = collection.companion("_x"); x != nullptr && square)
        system.x = read(*x, Role::solution);
    return system;
}

Vectors read_tar_vectors(const Communicator& comm, const Input& tar, Role role, GlobalIndex rows,
                         int threads) {
    const Collection collection(tar);
    const char* const suffix = role == Role::rhs ? "_b" : "_x";
    if (const Input* member = collection.companion(suffix))
        return vectors_in(comm, *member, role, rows, threads);
    throw input_error("{0}: no {1} ending in {2} lies beside {3}; name a member, as in {0}:/FOLDER/FILE",
                      tar.name, name_of(role), suffix, collection.main().name.substr(tar.name.size() + 1));
}

}  // namespace krylith::io
