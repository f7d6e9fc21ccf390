#include "io/dumps/table.hpp"

#include <algorithm>
#include <array>

#include "io/text_line.hpp"

namespace krylith::io {
namespace {

std::string_view trimmed_cell(std::string_view cell) {
    // Brackets around one number are a spreadsheet's minus sign, and stay to be refused.
    const bool is_enclosed = cell.find(')', cell.find('(')) != std::string_view::npos;
    const std::string_view padding = is_enclosed ? " \t\r\f\"'" : " \t\r\f\"'()";
    cell = cell.substr(0, cell.find_last_not_of(padding) + 1);
    return cell.substr(std::min(cell.find_first_not_of(padding), cell.size()));
}

// What a spreadsheet leaves in a cell, in any language: #REF!, #NAME?, #N/A, #NV, ### and so on.
bool is_spreadsheet_error(std::string_view cell) {
    return cell.starts_with('#') && cell.size() >= 3 &&
           std::ranges::none_of(cell, [](char c) { return is_blank(c) || (c >= 'a' && c <= 'z'); }) &&
           !starts_as_number(cell.substr(std::min(cell.find_first_not_of('#'), cell.size())));
}

// A number, or what programs write where they have none.
bool stands_for_number(std::string_view cell) {
    constexpr std::array words{"na", "<na>", "n/a", "nan", "null", "none", "inf"};
    if (starts_as_number(cell)) return cell.find_first_not_of("0123456789+-.,eEdD") == std::string_view::npos;
    return is_spreadsheet_error(cell) || cell.starts_with("Err:") || cell.starts_with("**") ||
           std::ranges::count(words, lower_case(cell)) > 0;
}

// Where a comment starts with #. The sign in 1.#INF or 1.#QNAN, as older programs on Windows print them,
// stays to be refused.
std::size_t hash_comment(std::string_view text) {
    const std::size_t sign = text.find('#');
    if (sign == std::string_view::npos || sign + 1 == text.size()) return sign;
    const std::string_view before = text.substr(0, sign);
    const bool is_in_number =
        (before.ends_with("1.") || before.ends_with("1,")) && text[sign + 1] >= 'A' && text[sign + 1] <= 'Z';
    return is_in_number ? std::string_view::npos : sign;
}

// Where a comment starts with %. A percentage's sign stays, to be refused.
std::size_t percent_comment(std::string_view text) {
    const std::size_t sign = text.find('%');
    if (sign == std::string_view::npos || sign == text.find_first_not_of(" \t")) return sign;
    const bool has_words = text.find_first_not_of(" \t\r\",;", sign + 1) != std::string_view::npos;
    return has_words && is_blank(text[sign - 1]) && text.find_first_of("\",;", sign) != sign + 1
               ? sign
               : std::string_view::npos;
}

}  // namespace

bool starts_as_number(std::string_view cell) {
    const std::size_t digit = cell.find_first_not_of("+-.");
    return digit < cell.size() && cell[digit] >= '0' && cell[digit] <= '9';
}

TableLine::TableLine(std::string_view text) {
    text = text.substr(0, percent_comment(text));
    if (const std::size_t first = text.find_first_not_of(" \t\r\f\v\"'()");
        first < text.size() && text[first] == '#') {
        // A line that starts with a spreadsheet's error is no comment.
        split(text);
        if (std::ranges::count_if(cells, stands_for_number) >= 3 && is_spreadsheet_error(cells.front()) &&
            may_be_data())
            return;
        cells.clear();
    }
    split(text.substr(0, hash_comment(text)));
}

void TableLine::split(std::string_view text) {
    constexpr std::size_t none = std::string_view::npos;
    has_decimal_commas = text.find(';') < text.find_last_not_of("; \t\r");
    // Between two digits, a comma on a line of blank-parted numbers is left to be refused as ambiguous.
    const std::size_t comma = text.find(',');
    const bool is_by_commas =
        comma != none && trimmed_cell(text.substr(0, comma)).find_first_of(" \t") == none;
    const char separator = has_decimal_commas                                                         ? ';'
                           : is_by_commas || (comma != none && !starts_as_number(trimmed_cell(text))) ? ','
                                                                                                      : ' ';
    const std::size_t last = text.find_last_not_of(" \r\"");
    ends_with_empty_cell = last != none && (text[last] == separator || text[last] == '\t');
    text = text.substr(0, text.find_last_not_of("; \t\r") + 1);
    cells.reserve(4);
    for (bool is_last = false; !is_last && separator != ' ';) {
        const std::size_t opening = text.find_first_not_of(" \t");
        const std::size_t end =
            text.find(separator, opening != none && text[opening] == '"' ? text.find('"', opening + 1) : 0);
        std::string_view cell = trimmed_cell(text.substr(0, end));
        // As SciPy prints a matrix: (0, 1) and then the value.
        if (const std::size_t closing = cell.find(')');
            closing != none && cells.size() == 1 && starts_as_number(cell))
            cells.push_back(cell.substr(0, closing)), cell = trimmed_cell(cell.substr(closing + 1));
        cells.push_back(cell);
        is_last = end == none;
        text.remove_prefix(is_last ? text.size() : end + 1);
    }
    for (std::string_view word = take_word(text); !word.empty(); word = take_word(text))
        cells.push_back(trimmed_cell(word));
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

bool TableLine::is_data() const {
    const auto first = std::ranges::find_if_not(cells, &std::string_view::empty);
    return first != cells.end() && starts_as_number(*first) &&
           (first + 1 == cells.end() || std::ranges::count_if(cells, starts_as_number) >= 2);
}

bool TableLine::may_be_data() const {
    return std::ranges::count_if(cells, stands_for_number) >= 2 && !cells.front().ends_with(':') &&
           cells.front().find('=') == std::string_view::npos &&
           !std::ranges::all_of(cells, [](std::string_view cell) {
               return cell.find_first_not_of("#*") == std::string_view::npos;
           });
}

}  // namespace krylith::io
