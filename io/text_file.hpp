#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.hpp"

namespace krylith::io {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// The input's first bytes, with line endings as TextFile gives them.
std::string start_as_text(const Input& input);

// Text, read as blocks of whole lines in constant memory. A line may end in LF, CRLF or CR.
class TextFile {
public:
    // Small enough to stay in a core's cache. A longer line is cut, and ends in "...".
    static constexpr std::size_t block_bytes = std::size_t{1} << 18;
    static constexpr std::int64_t no_end = std::numeric_limits<std::int64_t>::max();

    // The lines that start in the bytes [begin, end) of the input, which must outlive this.
    explicit TextFile(const Input& input, std::int64_t begin = 0, std::int64_t end = no_end);

    // Each line ends in '\n'. Empty at the end. Valid until the next call.
    std::string_view next_lines();
    // Where a character of the current lines is in the text.
    std::int64_t offset_of(const char* character) const { return offset_ + (character - buffer_.data()); }
    // Whether the current lines are the last one, and its newline was missing.
    bool ends_without_newline() const { return ends_without_newline_; }

private:
    void refill();

    InputStream stream_;
    std::vector<char> buffer_;
    std::size_t filled_ = 0, used_ = 0;
    std::int64_t offset_ = 0;  // of the buffer in the text
    std::int64_t begin_, end_;
    bool inside_line_;  // one that is not ours, or was cut
    bool ends_without_newline_ = false;
    bool starts_with_cr_line_;
    std::optional<char> ahead_;  // the byte after the buffer's last, if it has been read
};

// visit(its number from 1, the line without its newline) for each line, until that returns false.
// True if it came to the end, and that lacks a newline.
bool for_each_line(const Input& input, const std::function<bool(std::int64_t, std::string_view)>& visit);

}  // namespace krylith::io
