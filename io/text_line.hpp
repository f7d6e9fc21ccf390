#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "solver/errors.hpp"

namespace krylith::io {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\f'; }
constexpr bool starts_comment(char c) { return c == '%' || c == '#'; }

// A number as C spells it. Infinite if it is too large for a double, and zero if it is too small.
std::optional<double> c_number(std::string_view word);

std::string lower_case(std::string_view text);
// In quotes, shortened, and with unprintable characters spelled out.
std::string quoted_word(std::string_view word);
// Parted by commas, and shortened if there are many.
std::string listed(std::span<const std::string> names);
// Removes the first word from `text`. Empty if there is none.
std::string_view take_word(std::string_view& text);
// Removes the first line from `text`, and returns it without its newline.
std::string_view take_line(std::string_view& text);

// One line of numbers, in any spelling that programs write them in. Errors name the file and the line.
class TextLine {
public:
    TextLine(const std::string& path, std::int64_t number, std::string_view text);

    // Of the words before any comment.
    int count() const { return count_; }
    std::string_view word(int k) const { return words_.at(k); }
    // `names` says what the words should be, such as "row, column and value".
    void require_count(int count, std::string_view names) const;
    double finite_number(int k) const;
    std::int64_t whole_number(int k, std::string_view name) const;

    template <class... Args>
    Error error(fmt::format_string<Args...> cause, Args&&... args) const {
        return input_error("{}:{}: {}", path_, number_, fmt::format(cause, std::forward<Args>(args)...));
    }

private:
    const std::string& path_;
    std::int64_t number_;
    std::string_view text_;
    std::array<std::string_view, 4> words_;
    int count_ = 0;
};

}  // namespace krylith::io
