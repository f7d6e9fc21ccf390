#include "io/text_file.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "io/text_line.hpp"

namespace krylith::io {
namespace {

constexpr std::string_view cut_ending = "...\n";

bool starts_with_cr_line(std::string_view text) {
    return text.find_first_not_of(" \t\r", text.find('\r')) < text.find('\n');
}

// Turns each CR that ends a line by itself into LF, so that no byte moves. `after` follows the text.
// Unless the first line ends so, a CR before a blank is a blank: `paste` leaves it between CRLF columns.
void convert_line_endings(std::span<char> text, char after, bool has_cr_lines) {
    if (std::memchr(text.data(), '\r', text.size()) == nullptr) return;
    const auto converted = [has_cr_lines](char c, char next) {
        const bool before_blank = next == ' ' || next == '\t' || next == '\r';
        return c == '\r' && next != '\n' && (has_cr_lines || !before_blank) ? '\n' : c;
    };
    for (std::size_t k = 0; k + 1 < text.size(); ++k) text[k] = converted(text[k], text[k + 1]);
    text.back() = converted(text.back(), after);
}

}  // namespace

std::string start_as_text(const Input& input) {
    std::string text = input.start;
    convert_line_endings(text, '\0', starts_with_cr_line(text));
    return text;
}

TextFile::TextFile(const Input& input, std::int64_t begin, std::int64_t end)
    : stream_(input),
      buffer_(block_bytes + cut_ending.size()),
      offset_(std::max<std::int64_t>(begin - 1, 0)),
      begin_(begin),
      end_(end),
      inside_line_(begin > 0),
      starts_with_cr_line_(starts_with_cr_line(input.start)) {
    stream_.seek(offset_);
}

void TextFile::refill() {
    filled_ -= used_;
    std::memmove(buffer_.data(), buffer_.data() + used_, filled_);
    offset_ += static_cast<std::int64_t>(std::exchange(used_, 0));
    if (offset_ >= end_ || filled_ == block_bytes) return;

    const std::size_t kept = filled_;
    if (ahead_) buffer_[filled_++] = *ahead_;
    // One byte more, since what a CR means depends on the next.
    filled_ += stream_.read(buffer_.data() + filled_, block_bytes + 1 - filled_);
    ahead_ = filled_ > block_bytes ? std::optional(buffer_[--filled_]) : std::nullopt;
    convert_line_endings({buffer_.data() + kept, filled_ - kept}, ahead_.value_or('\0'),
                         starts_with_cr_line_);
}

std::string_view TextFile::next_lines() {
    for (refill(); inside_line_ && filled_ > 0; refill()) {
        const std::size_t newline = std::string_view(buffer_.data(), filled_)
                                        .find('\n', std::max<std::int64_t>(begin_ - 1 - offset_, 0));
        inside_line_ = newline == std::string_view::npos;
        used_ = inside_line_ ? filled_ : newline + 1;
    }
    if (filled_ == 0 || offset_ >= end_) return {};

    std::string_view lines(buffer_.data(), filled_);
    std::size_t last = lines.find('\n', end_ - 1 - offset_);
    if (last == std::string_view::npos) last = lines.rfind('\n');
    if (last != std::string_view::npos) {
        used_ = last + 1;
        lines = lines.substr(0, used_);
    } else {
        used_ = filled_;
        inside_line_ = filled_ == block_bytes;
        ends_without_newline_ = !inside_line_;
        const std::string_view ending = inside_line_ ? cut_ending : "\n";
        lines = {buffer_.data(), filled_ + ending.copy(buffer_.data() + filled_, ending.size())};
    }
    if (offset_ == 0 && lines.starts_with(byte_order_mark)) lines.remove_prefix(byte_order_mark.size());
    return lines;
}

bool for_each_line(const Input& input, const std::function<bool(std::int64_t, std::string_view)>& visit) {
    TextFile file(input);
    std::int64_t number = 0;
    for (std::string_view lines = file.next_lines(); !lines.empty(); lines = file.next_lines())
        while (!lines.empty())
            if (!visit(++number, take_line(lines))) return false;
    return file.ends_without_newline();
}

}  // namespace krylith::io
