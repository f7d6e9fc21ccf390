#include "io/text_file.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace krylith::io {
namespace {

constexpr std::string_view cut_ending = "...\n";

}  // namespace

TextFile::TextFile(const Input& input, std::int64_t begin, std::int64_t end)
    : stream_(input),
      buffer_(block_bytes + cut_ending.size()),
      offset_(std::max<std::int64_t>(begin - 1, 0)),
      begin_(begin),
      end_(end),
      inside_line_(begin > 0) {
    stream_.seek(offset_);
}

void TextFile::refill() {
    filled_ -= used_;
    std::memmove(buffer_.data(), buffer_.data() + used_, filled_);
    offset_ += static_cast<std::int64_t>(std::exchange(used_, 0));
    if (offset_ < end_) filled_ += stream_.read(buffer_.data() + filled_, block_bytes - filled_);
}

std::string_view TextFile::next_lines() {
    constexpr std::size_t none = std::string_view::npos;
    for (refill(); inside_line_ && filled_ > 0; refill()) {
        const std::size_t newline = std::string_view(buffer_.data(), filled_)
                                        .find('\n', std::max<std::int64_t>(begin_ - 1 - offset_, 0));
        inside_line_ = newline == none;
        used_ = inside_line_ ? filled_ : newline + 1;
    }
    if (filled_ == 0 || offset_ >= end_) return {};

    std::string_view lines(buffer_.data(), filled_);
    std::size_t last = lines.find('\n', end_ - 1 - offset_);
    if (last == none) last = lines.rfind('\n');
    if (last != none) {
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

}  // namespace krylith::io
