#include "io/text_line.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <locale>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "io/text_file.hpp"

namespace krylith::io {
namespace {

constexpr std::size_t none = std::string_view::npos;

// Fortran writes 1.5D+02, and drops the letter from a three-digit exponent: 1.5-102.
std::optional<double> fortran_number(std::string_view word) {
    std::array<char, 128> spelled{};
    const std::size_t mark = word.find_first_of("dD+-", 1);
    if (mark == none || word.size() >= spelled.size()) return {};
    const bool has_letter = word[mark] == 'd' || word[mark] == 'D';
    if (!has_letter && (mark + 4 != word.size() || word.find('.') == none)) return {};
    word.copy(spelled.data(), mark);
    spelled[mark] = 'e';
    const std::size_t exponent =
        word.substr(has_letter ? mark + 1 : mark).copy(&spelled[mark + 1], word.size());
    return c_number({spelled.data(), mark + 1 + exponent});
}

std::optional<double> any_number(std::string_view word) {
    if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
    const std::optional<double> value = c_number(word);
    return value ? value : fortran_number(word);
}

}  // namespace

std::optional<double> c_number(std::string_view word) {
    double value = 0;
    const auto [end, failure] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (failure == std::errc::invalid_argument || end != word.data() + word.size()) return {};
    if (failure == std::errc()) return value;
    std::istringstream stream{std::string(word)};  // which tells underflow from overflow
    stream.imbue(std::locale::classic());
    return stream >> value ? value : std::numeric_limits<double>::infinity();
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) c = std::tolower(c, std::locale::classic());
    return lower;
}

std::string quoted_word(std::string_view word) {
    constexpr std::size_t longest = 40;
    return fmt::format("{:?}{}", word.substr(0, longest), word.size() > longest ? "..." : "");
}

std::string listed(std::span<const std::string> names) {
    const std::size_t shown = std::min<std::size_t>(names.size(), 20);
    return fmt::format("{}{}", fmt::join(names.first(shown), ", "),
                       shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

std::string_view take_word(std::string_view& text) {
    const auto first = std::find_if_not(text.begin(), text.end(), is_blank);
    const auto last = std::find_if(first, text.end(), is_blank);
    text = {last, text.end()};
    return {first, last};
}

std::string_view take_line(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    return line;
}

TextLine::TextLine(const std::string& path, std::int64_t number, std::string_view text)
    : path_(path), number_(number), text_(text) {
    if (text.size() >= TextFile::block_bytes)
        throw error("the line is over the limit of {} bytes; put one entry on each line",
                    TextFile::block_bytes);
    for (auto word = take_word(text); !word.empty() && !starts_comment(word[0]); word = take_word(text)) {
        if (count_ < std::ssize(words_)) words_[count_] = word;
        ++count_;
    }
}

void TextLine::require_count(int count, std::string_view names) const {
    if (count_ == count) return;
    const bool punctuated = count_ < count && text_.find_first_of(",;") != none;
    throw error("expected {}, but found {}{}", names,
                quoted_word(text_.substr(0, text_.find_last_not_of('\r') + 1)),
                punctuated ? "; separate numbers with spaces, not with a comma or semicolon" : "");
}

double TextLine::finite_number(int k) const {
    const std::optional<double> value = any_number(word(k));
    if (!value && word(k).find(',') != none)
        throw error(
            "{} has a comma, which could be a decimal comma or a separator; write a decimal point, and no "
            "commas",
            quoted_word(word(k)));
    if (!value) throw error("{} is not a number", quoted_word(word(k)));
    if (!std::isfinite(*value))
        throw error("{} is not finite in double precision; every value must be", quoted_word(word(k)));
    return *value;
}

// NumPy and MATLAB save a table of triplets with its indices as reals.
std::int64_t TextLine::whole_number(int k, std::string_view name) const {
    const std::optional<double> value = any_number(word(k));
    if (!value || std::trunc(*value) != *value)
        throw error("the {} {} is not a whole number", name, quoted_word(word(k)));
    if (std::abs(*value) > 0x1p53) throw error("the {} {} is too large", name, quoted_word(word(k)));
    return static_cast<std::int64_t>(*value);
}

}  // namespace krylith::io
