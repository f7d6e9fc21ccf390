#include "drivers/cpp/files_read.hpp"

#include <filesystem>
#include <set>

#include "io/files.hpp"
#include "io/mutexes.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

namespace fs = std::filesystem;

// Each with its `:/object`, if it had one. Guarded by io::records_mutex().
std::set<std::string>& names_read() {
    static std::set<std::string> names;
    return names;
}

// A file that is gone is forgotten, so that its name is free again.
std::set<std::string> those_left() {
    const std::scoped_lock lock(io::records_mutex());
    std::error_code ignored;
    std::erase_if(names_read(),
                  [&](const std::string& name) { return !fs::exists(io::path_of(name), ignored); });
    return names_read();
}

}  // namespace

void note_file_read(const std::string& name) {
    const std::scoped_lock lock(io::records_mutex());
    names_read().insert(fs::absolute(name));
}

void require_not_read(const std::string& output) {
    std::error_code ignored;
    const std::set<std::string> inputs = those_left();
    if (!fs::exists(output, ignored)) return;
    for (const std::string& input : inputs) {
        std::vector<io::LinkedFile> files = io::files_linked_from(input);
        files.push_back({io::path_of(input)});
        for (const io::LinkedFile& file : files)
            if (fs::equivalent(file.path, output, ignored))
                throw input_error(
                    "{} holds data of {}, which this program read; save the system under another name",
                    output, input);
    }
}

}  // namespace krylith
