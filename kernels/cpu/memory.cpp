#include "kernels/cpu/memory.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace krylith::cpu {
namespace {

namespace fs = std::filesystem;

// The number after a word, or the first in the file.
std::optional<std::size_t> number_in(const fs::path& path, const std::string& after = "") {
    std::ifstream file(path);
    for (std::string word; word != after && file >> word;) {
    }
    std::size_t number = 0;
    return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

std::size_t bytes_available(const fs::path& root) {
    const auto kibibytes = number_in(root / "proc/meminfo", "MemAvailable:");
    // If unknown: more than any machine has, yet a number that a caller can add to.
    std::size_t available = kibibytes ? *kibibytes << 10 : std::numeric_limits<std::ptrdiff_t>::max();

    std::ifstream groups(root / "proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const bool unified = line.starts_with("0::");
        if (!unified && line.find(":memory:") == std::string::npos) continue;
        // A limit may be on any group above this one. Cached files are given up on demand, so they do not
        // count.
        const fs::path top = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
        for (fs::path group = line.substr(std::min(line.find('/'), line.size() - 1) + 1);;
             group = group.parent_path()) {
            if (const auto limit =
                    number_in(top / group / (unified ? "memory.max" : "memory.limit_in_bytes"))) {
                const auto used = number_in(top / group / "memory.stat", unified ? "anon" : "total_rss");
                available = std::min(available, *limit - std::min(*limit, used.value_or(0)));
            }
            if (!group.has_relative_path()) break;
        }
    }
    return available;
}

}  // namespace krylith::cpu
