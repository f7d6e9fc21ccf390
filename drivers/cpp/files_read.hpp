#pragma once

#include <string>

// The files that this process has read systems from, which saving a failure must not replace.
namespace krylith {

void note_file_read(const std::string& name);
// Throws an input error if the path leads to one of them, or to a file that one draws on.
void require_not_read(const std::string& output);

}  // namespace krylith
