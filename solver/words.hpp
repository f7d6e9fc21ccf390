#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace krylith {

// Splits at white space. Single or double quotes keep spaces, and inside them a backslash escapes only that
// quote or a backslash. An unclosed quote is an input error.
std::vector<std::string> split_words(std::string_view text);

}  // namespace krylith
