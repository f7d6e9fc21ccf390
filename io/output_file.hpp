#pragma once

#include <string>
#include <string_view>

#include "io/descriptor.hpp"
#include "solver/comm/communicator.hpp"

namespace krylith::io {

// A file that is written beside its target and renamed by commit(), so that a failure destroys nothing.
// A symbolic link is followed, and a replaced file keeps its permissions. A pipe or a device, such as
// /dev/stdout, is written in place. Failures are machine errors.
class OutputFile {
public:
    OutputFile(const Communicator& comm, std::string path);  // collective

    // An empty file that exists, for a library that opens files by name. The same on every rank.
    const std::string& temporary_path() const { return temporary_.path; }
    // True for a pipe or a device: there is then no temporary file.
    bool is_stream() const { return temporary_.path.empty(); }

    // Open on the root only.
    int descriptor() const { return file_.number(); }
    // Appends. Only the root may call it.
    void write(std::string_view bytes) const;
    // Puts what this rank has written on the disk. A rank other than the root that wrote must call it.
    void sync() const;
    // Syncs the root's part, renames, and syncs the folder. Collective.
    void commit();

private:
    // A member, so that the file goes even if the constructor throws.
    struct Temporary {
        std::string path;
        bool to_remove = false;

        Temporary() = default;
        Temporary(const Temporary&) = delete;
        Temporary& operator=(const Temporary&) = delete;
        ~Temporary();
    };

    void open_on_root();

    Communicator comm_;
    std::string path_, target_;  // as the user gave it, and with links followed
    Temporary temporary_;
    Descriptor file_;
};

// Writes the root's `text` as the whole file. Collective.
void write_text(const Communicator& comm, const std::string& path, std::string_view text);

// Throws, before any work is done, if the path cannot be written, whatever its ending. Collective.
void require_writable_path(const Communicator& comm, const std::string& path);

}  // namespace krylith::io
