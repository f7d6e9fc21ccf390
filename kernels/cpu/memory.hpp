#pragma once

#include <cstddef>
#include <filesystem>

namespace krylith::cpu {

// The host memory that can still be taken: the node's, or less under a control group such as a scheduler's.
// `root` is where /proc and /sys are.
std::size_t bytes_available(const std::filesystem::path& root = "/");

}  // namespace krylith::cpu
