// Preloaded by file_system_processes.py, to make one folder act as a cluster's file system may.
//   STAND_IN_FOLDER      the folder
//   STAND_IN_LOCK_ERRNO  locking a file in it fails with this
//   STAND_IN_LOG         a file that gets a line "PROCESS CALL PATH" for each write, sync and rename in it
//   STAND_IN_SIGNAL      raised before a rename in it

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <filesystem>
#include <string>

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <unistd.h>

namespace {

template <class Function>
Function* real(const char* name) {
    return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::string path_of(int descriptor) {
    std::error_code ignored;
    return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

// Null unless the path is in the folder.
const char* setting(const char* name, const std::string& path) {
    const char* folder = std::getenv("STAND_IN_FOLDER");
    return folder != nullptr && path.starts_with(folder) ? std::getenv(name) : nullptr;
}

bool refuses_lock(int descriptor) {
    const char* number = setting("STAND_IN_LOCK_ERRNO", path_of(descriptor));
    if (number != nullptr) errno = std::stoi(number);
    return number != nullptr;
}

void note(const char* call, const std::string& path) {
    const char* name = setting("STAND_IN_LOG", path);
    if (name == nullptr) return;
    const std::string line = std::to_string(getpid()) + " " + call + " " + path + "\n";
    const int log = open(name, O_WRONLY | O_APPEND | O_CREAT, 0600);
    real<decltype(write)>("write")(log, line.data(), line.size());
    close(log);
}

template <class Result, class... Args>
Result noted(const char* call, const char* name, int descriptor, Args... args) {
    note(call, path_of(descriptor));
    return real<Result(int, Args...)>(name)(descriptor, args...);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
#pragma GCC visibility push(default)
extern "C" {

int flock(int file, int operation) noexcept {
    return refuses_lock(file) ? -1 : real<int(int, int)>("flock")(file, operation);
}

int fcntl(int file, int command, ...) {
    va_list list;
    va_start(list, command);
    void* argument = va_arg(list, void*);
    va_end(list);
    if ((command == F_SETLK || command == F_SETLKW) && refuses_lock(file)) return -1;
    return real<int(int, int, ...)>("fcntl")(file, command, argument);
}

ssize_t write(int file, const void* bytes, size_t count) {
    return noted<ssize_t>("write", "write", file, bytes, count);
}
ssize_t pwrite(int file, const void* bytes, size_t count, off_t at) {
    return noted<ssize_t>("write", "pwrite", file, bytes, count, at);
}
ssize_t pwrite64(int file, const void* bytes, size_t count, off64_t at) {
    return noted<ssize_t>("write", "pwrite64", file, bytes, count, at);
}
ssize_t writev(int file, const iovec* parts, int count) {
    return noted<ssize_t>("write", "writev", file, parts, count);
}
ssize_t pwritev(int file, const iovec* parts, int count, off_t at) {
    return noted<ssize_t>("write", "pwritev", file, parts, count, at);
}
int fsync(int file) { return noted<int>("sync", "fsync", file); }
int fdatasync(int file) { return noted<int>("sync", "fdatasync", file); }

int rename(const char* from, const char* to) noexcept {
    if (const char* signal = setting("STAND_IN_SIGNAL", from)) raise(std::stoi(signal));
    note("rename", from);
    return real<int(const char*, const char*)>("rename")(from, to);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
