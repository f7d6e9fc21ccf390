#pragma once

#include <string>

#include "io/assembly.hpp"
#include "io/input.hpp"

namespace krylith::io {

// Written as a comment, `% krylith_format 1`.
constexpr int matrix_market_version = 1;

// What a text file says before its records, which are the lines that are neither blank nor comments.
// A file with no banner is taken as a vector, one number a line, whose length is not yet known.
struct MatrixMarketHeader {
    Input input;
    bool has_banner = false, is_vector = true, is_coordinate = false, is_pattern = false, is_complex = false;
    Symmetry symmetry = Symmetry::general;
    GlobalIndex rows = 0, columns = 1;
    GlobalIndex stored = 0;  // records of the matrix

    // From AMGX's second banner.
    GlobalIndex first_index = 1;
    bool has_rhs = false, has_solution = false;

    std::int64_t lines = 0;       // up to and including the size line
    std::int64_t body_begin = 0;  // records start at this byte or later

    bool has_appendix() const { return has_rhs || has_solution; }
    std::string size_line() const { return input.name + ":" + std::to_string(lines); }
};

// Not collective.
MatrixMarketHeader read_matrix_market_header(const Input& input);

}  // namespace krylith::io
