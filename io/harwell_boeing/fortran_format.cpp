#include "io/harwell_boeing/fortran_format.hpp"

#include <algorithm>
#include <charconv>

#include "io/text_line.hpp"

namespace krylith::io {
namespace {

constexpr std::size_t none = std::string_view::npos;
constexpr std::string_view exponent_letters = "eEdDqQ";
constexpr int largest_count = 10'000;

bool take(std::string_view& text, std::string_view prefix) {
    const bool found = text.starts_with(prefix);
    if (found) text.remove_prefix(prefix.size());
    return found;
}

std::optional<int> take_number(std::string_view& text) {
    int number = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (failure != std::errc() || number < -largest_count || number > largest_count) return {};
    text.remove_prefix(end - text.data());
    return number;
}

// What follows the repeat count, such as e20.12e3.
bool read_descriptor(std::string_view text, FortranFormat& format) {
    format.is_integer = take(text, "i");
    if (!format.is_integer && !take(text, "es") && !take(text, "en") && !take(text, "e") &&
        !take(text, "d") && !take(text, "f") && !take(text, "g"))
        return false;
    format.width = take_number(text).value_or(0);
    const int decimals = take(text, ".") ? take_number(text).value_or(-1) : 0;
    if (!format.is_integer) format.decimals = decimals;
    if (take(text, "e") && !take_number(text)) return false;
    return format.width > 0 && decimals >= 0 && text.find_first_not_of(')') == none;
}

// Old compilers write a blank for an exponent's plus sign.
bool is_one_number(std::string_view field) {
    for (std::size_t k = 1; k < field.size(); ++k)
        if (is_blank(field[k]) && exponent_letters.find(field[k - 1]) == none) return false;
    return !field.empty();
}

}  // namespace

std::optional<FortranFormat> FortranFormat::parse(std::string_view text) {
    FortranFormat format{std::string(text)};
    std::string compact = lower_case(text);
    std::erase_if(compact, is_blank);
    int gap = 0;
    for (std::string_view rest = compact; !rest.empty();) {
        const int number = take_number(rest).value_or(1);
        if (take(rest, "p")) {
            format.scale = number;
        } else if (number < 1 || format.per_line * number > largest_count) {
            return {};
        } else if (take(rest, "x")) {
            gap = number;
        } else if (take(rest, "(")) {
            format.per_line *= number;
        } else if (!take(rest, ",")) {
            if (!read_descriptor(rest, format)) return {};
            format.per_line *= number;
            if (number == 1) format.width += gap;
            return format;
        }
    }
    return {};
}

bool FortranFormat::split(std::string_view line, int count, std::vector<std::string_view>& fields) const {
    fields.clear();
    if (std::ssize(line) == std::ptrdiff_t{count} * width) {
        for (std::size_t at = 0; at < line.size(); at += width) {
            std::string_view field = line.substr(at, width);
            field.remove_prefix(std::find_if_not(field.begin(), field.end(), is_blank) - field.begin());
            if (!is_one_number(field)) break;
            fields.push_back(field);
        }
        if (std::ssize(fields) == count) return true;
    }
    // SciPy writes fields narrower than it says, and editors move blanks. A word wider than a field may be
    // two that touch.
    fields.clear();
    for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
        if (std::ssize(word) > width) return false;
        fields.push_back(word);
    }
    return std::ssize(fields) == count;
}

std::optional<double> FortranFormat::value_of(std::string_view field) const {
    if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
    const auto mark = std::find_if(field.begin() + (field.starts_with('-') ? 1 : 0), field.end(),
                                   [](char c) { return (c < '0' || c > '9') && c != '.'; });
    std::string_view exponent(mark, field.end());
    if (is_integer && (!exponent.empty() || field.find('.') != none)) return {};
    // The scale factor applies only to a number that has no exponent.
    if (exponent.empty() && (is_integer || scale == 0)) return c_number(field);
    std::string spelled(field.begin(), mark);
    if (exponent.empty()) return c_number(spelled + "e" + std::to_string(-scale));

    if (exponent_letters.find(exponent[0]) != none) {
        exponent.remove_prefix(1);
        take(exponent, " ");
    } else if (exponent[0] != '+' && exponent[0] != '-') {
        return {};
    }
    return c_number(spelled.append("e").append(exponent));
}

}  // namespace krylith::io
