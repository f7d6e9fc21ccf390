#pragma once

#include <filesystem>

// The files that outputs are written under. A run that is killed leaves one behind, so its name says whose it
// is. Locks could not tell that: some file systems have none, and some keep them within a node.
namespace krylith::io {

// A new name in this folder.
std::filesystem::path temporary_name(const std::filesystem::path& folder);

// Removes those that killed runs left beside `own`, which has just been made. Looks once in each folder.
void remove_abandoned_beside(const std::filesystem::path& own);

}  // namespace krylith::io
