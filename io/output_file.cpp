#include "io/output_file.hpp"

#include <charconv>
#include <cstdio>
#include <filesystem>

#include <fcntl.h>
#include <sys/stat.h>

#include "io/temporary_files.hpp"
#include "solver/errors.hpp"

namespace krylith::io {
namespace {

namespace fs = std::filesystem;

Error cannot_write(const std::string& path, const std::string& cause) {
    return machine_error("{}: cannot be written: {}", path, cause);
}

struct Target {
    fs::path path;  // with links followed
    fs::file_status status;
    int descriptor = -1;  // if the path names one that this process has open, as /dev/stdout does

    fs::path folder() const { return path.has_parent_path() ? path.parent_path() : "."; }
    bool is_stream() const { return descriptor >= 0 || fs::is_other(status); }
};

// Refuses what can be seen to be unwritable without opening it: opening a pipe would wait for its reader.
Target find_target(const std::string& path) {
    if (path.empty()) throw input_error("the name of an output file is empty");
    std::error_code error;
    Target target{path, fs::status(path, error)};
    if (!fs::status_known(target.status)) throw cannot_write(path, error.message());
    if (fs::is_directory(target.status)) throw cannot_write(path, "it is a folder; name a file in it");
    while (fs::is_symlink(target.path, error)) {
        if (fs::equivalent(target.folder(), "/proc/self/fd", error)) {
            const std::string number = target.path.filename();
            std::from_chars(number.data(), number.data() + number.size(), target.descriptor);
            return target;
        }
        target.path = target.folder() / fs::read_symlink(target.path);
    }
    if (fs::exists(target.status) && access(path.c_str(), W_OK) != 0)
        throw cannot_write(path, system_cause());
    if (!fs::is_directory(target.folder(), error))
        throw cannot_write(path,
                           fmt::format("there is no folder {}; create it first", target.folder().string()));
    return target;
}

// Some file systems cannot sync a folder, or anything.
bool synced(const Descriptor& file) {
    return fsync(file.number()) == 0 || errno == EINVAL || errno == ENOTSUP;
}

}  // namespace

OutputFile::Temporary::~Temporary() {
    if (to_remove) unlink(path.c_str());
}

OutputFile::OutputFile(const Communicator& comm, std::string path) : comm_(comm), path_(std::move(path)) {
    comm.collectively([&] {
        if (comm.is_root()) open_on_root();
        comm.broadcast(temporary_.path);
    });
}

void OutputFile::open_on_root() {
    const Target target = find_target(path_);
    target_ = target.path;
    if (target.descriptor >= 0) {
        // Shares the position with what the program has printed there.
        file_ = Descriptor(fcntl(target.descriptor, F_DUPFD_CLOEXEC, 0));
    } else if (target.is_stream()) {
        file_ = Descriptor(open(target_.c_str(), O_WRONLY | O_CLOEXEC));
    } else {
        temporary_.path = temporary_name(target.folder());
        file_ = Descriptor(open(temporary_.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        temporary_.to_remove = file_.is_open();
    }
    if (!file_.is_open()) throw cannot_write(path_, system_cause());
    if (is_stream()) return;
    remove_abandoned_beside(temporary_.path);
    // Some file systems have no permissions to set, which is no reason to stop.
    if (fs::exists(target.status))
        fchmod(file_.number(), static_cast<mode_t>(target.status.permissions() & fs::perms::all));
}

void OutputFile::write(std::string_view bytes) const {
    while (!bytes.empty()) {
        const ssize_t written = ::write(file_.number(), bytes.data(), bytes.size());
        if (written >= 0)
            bytes.remove_prefix(written);
        else if (errno != EINTR)
            throw cannot_write(path_, system_cause());
    }
}

void OutputFile::sync() const {
    if (is_stream()) return;
    const Descriptor reopened(file_.is_open() ? -1 : open(temporary_.path.c_str(), O_WRONLY | O_CLOEXEC));
    // A network file system may report a full disk only now.
    if (!(file_.is_open() || reopened.is_open()) || !synced(file_.is_open() ? file_ : reopened))
        throw cannot_write(path_, system_cause());
}

void OutputFile::commit() {
    comm_.collectively([&] {
        comm_.agree();  // Every rank has written and synced its part.
        if (!comm_.is_root() || is_stream()) return;
        sync();
        if (std::rename(temporary_.path.c_str(), target_.c_str()) != 0)
            throw cannot_write(path_, system_cause());
        temporary_.to_remove = false;
        // The new name is part of the folder, which the user may not be allowed to read.
        const Descriptor folder(
            open(fs::path(temporary_.path).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        if (folder.is_open() && !synced(folder)) throw cannot_write(path_, system_cause());
    });
}

void write_text(const Communicator& comm, const std::string& path, std::string_view text) {
    comm.collectively([&] {
        OutputFile file(comm, path);
        if (comm.is_root()) file.write(text);
        file.commit();
    });
}

void require_writable_path(const Communicator& comm, const std::string& path) {
    comm.collectively([&] {
        if (comm.is_root() && !find_target(path).is_stream()) const OutputFile trial(Communicator(), path);
    });
}

}  // namespace krylith::io
