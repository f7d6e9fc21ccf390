// A name is .krylith-MACHINE-PROCESS-RANDOM. MPI-IO adds endings to it, for files of its own.

#include "io/temporary_files.hpp"

#include <array>
#include <charconv>
#include <chrono>
#include <csignal>
#include <fstream>
#include <random>
#include <set>
#include <string>

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include "io/mutexes.hpp"

namespace krylith::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = ".krylith-";
constexpr std::size_t machine_digits = 16;
// A process on another machine cannot be asked after, but no writer pauses for this long.
constexpr std::chrono::hours longest_pause{24};

// Empty if it cannot be read.
std::string text_of(const fs::path& path) {
    std::string text;
    std::getline(std::ifstream(path), text, '\0');
    return text;
}

// Equal for processes that know each other by the same ids: those of one boot and one container.
std::string find_machine() {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    std::error_code error;
    const std::string boot = text_of("/proc/sys/kernel/random/boot_id");
    const std::string container = fs::read_symlink("/proc/self/ns/pid", error);
    // With nothing to tell it by, a machine is like no other.
    const std::string unknown = boot.empty() || error ? std::to_string(std::random_device()()) : "";
    const auto hash = [](const std::string& text) {
        return crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
    };
    return fmt::format("{:08x}{:08x}", hash(boot + unknown), hash(host.data() + container));
}

const std::string& this_machine() {
    const std::scoped_lock lock(records_mutex());  // so that no fork falls within the first call
    static const std::string machine = find_machine();
    return machine;
}

bool has_ended(pid_t process) {
    if (kill(process, 0) != 0) return errno == ESRCH;
    // It keeps its id until its parent has waited for it.
    const std::string status = text_of(fmt::format("/proc/{}/status", process));
    return status.find("\nState:\tZ") != std::string::npos &&
           status.find("\nThreads:\t1\n") != std::string::npos;
}

bool is_abandoned(const fs::path& file, fs::file_time_type now) {
    const std::string name = file.filename();
    const std::size_t machine_end = prefix.size() + machine_digits;
    if (!name.starts_with(prefix) ||
        std::min(name.find_first_not_of("0123456789abcdef", prefix.size()), name.size()) != machine_end)
        return false;
    pid_t process = 0;
    if (name.substr(prefix.size()).starts_with(this_machine() + "-"))
        std::from_chars(name.data() + machine_end + 1, name.data() + name.size(), process);
    if (process > 0) return has_ended(process);
    std::error_code error;
    const fs::file_time_type written = fs::last_write_time(file, error);
    return !error && written < now - longest_pause;
}

// A batch may write a great many files into one folder. A forked process looks again.
bool is_first_visit(const fs::path& folder) {
    const std::scoped_lock lock(records_mutex());
    static std::set<std::pair<pid_t, fs::path>> visited;
    return visited.emplace(getpid(), folder).second;
}

}  // namespace

fs::path temporary_name(const fs::path& folder) {
    return fs::absolute(
        folder / fmt::format("{}{}-{}-{:08x}", prefix, this_machine(), getpid(), std::random_device()()));
}

void remove_abandoned_beside(const fs::path& own) {
    if (!is_first_visit(own.parent_path())) return;
    // No failure here is a reason to lose the output. The time is the file system's, since nodes' clocks
    // differ.
    std::error_code error;
    const fs::file_time_type now = fs::last_write_time(own, error);
    if (error) return;
    for (fs::directory_iterator file(own.parent_path(), error), end; !error && file != end;
         file.increment(error))
        if (is_abandoned(file->path(), now)) unlink(file->path().c_str());
}

}  // namespace krylith::io
