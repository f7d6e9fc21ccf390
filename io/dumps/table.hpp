#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace krylith::io {

bool starts_as_number(std::string_view cell);

// The cells of one line of a table, as people, programs and spreadsheets save it: parted by semicolons if it
// has any, or else by tabs, by commas or by blanks. Quotes, a comment and empty cells at the end are left
// out.
struct TableLine {
    explicit TableLine(std::string_view text);

    // Whether it holds data, and not a title or the columns' names.
    bool is_data() const;
    // Whether it could, though it starts with a word, or has NA or the like in place of numbers.
    bool may_be_data() const;

    std::vector<std::string_view> cells;
    bool has_decimal_commas = false;  // as a file with semicolons may
    bool ends_with_empty_cell = false;

private:
    void split(std::string_view text);
};

}  // namespace krylith::io
