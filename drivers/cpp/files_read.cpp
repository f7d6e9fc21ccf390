#include "drivers/cpp/files_read.hpp"

#include <filesystem>
#include <mutex>
#include <set>

#include "io/files.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

namespace fs = std::filesystem;

struct FilesRead {
    std::mutex guard;
    std::set<fs::path> paths;
};

FilesRead& files_read() {
    static FilesRead files;
    return files;
}

// A file that is gone is forgotten, so that its name is free again.
std::set<fs::path> those_left() {
    const std::scoped_lock lock(files_read().guard);
    std::error_code ignored;
    std::erase_if(files_read().paths, [&](const fs::path& path) { return !fs::exists(path, ignored); });
    return files_read().paths;
}

}  // namespace

void note_file_read(const std::string& name) {
    const std::scoped_lock lock(files_read().guard);
    files_read().paths.insert(fs::absolute(io::path_of(name)));
}

void require_not_read(const std::string& output) {
    std::error_code ignored;
    const std::set<fs::path> inputs = those_left();
    if (!fs::exists(output, ignored)) return;
    for (const fs::path& input : inputs) {
        std::vector<io::LinkedFile> files = io::files_linked_from(input);
        files.push_back({input});
        for (const io::LinkedFile& file : files)
            if (fs::equivalent(file.path, output, ignored))
                throw input_error(
                    "{} holds data of {}, which this program read; give save-failure another name", output,
                    input.string());
    }
}

}  // namespace krylith
