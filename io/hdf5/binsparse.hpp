#pragma once

#include <optional>
#include <string>

#include "io/assembly.hpp"
#include "io/files.hpp"

namespace krylith::io {

// What the JSON of a Binsparse matrix says. Apart from the shape, the defaults describe any other layout.
struct Binsparse {
    GlobalIndex rows = 0, columns = 0;
    std::optional<GlobalIndex> entries;
    Layout layout = Layout::csr;  // whether the first index is the row or the column
    bool coordinates = false;     // the first index is listed for each entry
    bool one_value = false;       // all entries share one value
    bool is_complex = false;      // the array of values then alternates real and imaginary parts
    bool has_fill_value = false;
    Symmetry symmetry = Symmetry::general;
    bool upper = false;  // which triangle is stored, if only one is
};

// Takes version 0.1 of the specification and its drafts. `place` starts a message.
Binsparse parse_binsparse(const std::string& text, const std::string& place);

}  // namespace krylith::io
