#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Lines of numbers in the fixed-width fields of a Fortran format, such as (16I5) or (1P,4D20.12).
namespace krylith::io {

struct FortranFormat {
    std::string text;
    bool is_integer = false;
    int per_line = 1, width = 0, decimals = 0;
    int scale = 0;  // the k of kP

    // Nothing unless `text` is one kind of field, repeated.
    static std::optional<FortranFormat> parse(std::string_view text);

    // Cuts a line, which has no blanks at its end, into `count` numbers: at the stated width, or else at
    // blanks. False if neither gives that many.
    bool split(std::string_view line, int count, std::vector<std::string_view>& fields) const;
    // Infinite if it is too large for a double, and nothing if it is not a number.
    std::optional<double> value_of(std::string_view field) const;
};

}  // namespace krylith::io
