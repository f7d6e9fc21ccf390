#include "io/text_file.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include <archive.h>
#include <fcntl.h>

#include "solver/errors.hpp"

namespace krylith::io {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF", cut_ending = "...\n";

Error cannot_read(const std::string& path) {
    return input_error("{}: cannot be read: {}", path, system_cause());
}

Error cannot_unpack(const std::string& path, archive* source) {
    const char* cause = archive_error_string(source);
    return input_error(
        "{}: the compressed data is damaged or cut short ({}); copy or compress the file again", path,
        cause != nullptr ? cause : "unexpected end");
}

}  // namespace

TextFile::TextFile(std::string path, std::int64_t begin, std::int64_t end)
    : path_(std::move(path)),
      archive_(archive_read_new(), archive_read_free),
      buffer_(block_bytes + cut_ending.size()),
      begin_(begin),
      end_(end),
      inside_line_(begin > 0) {
    if (!archive_) throw std::bad_alloc();
    file_ = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file_.is_open()) throw cannot_read(path_);
    archive_read_support_filter_all(archive_.get());
    archive_read_support_format_raw(archive_.get());
    archive_read_support_format_empty(archive_.get());
    archive_entry* entry = nullptr;
    if (archive_read_open_fd(archive_.get(), file_.number(), block_bytes) < ARCHIVE_WARN)
        throw cannot_unpack(path_, archive_.get());
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status < ARCHIVE_WARN) throw cannot_unpack(path_, archive_.get());
    if (status == ARCHIVE_EOF) end_ = 0;
    if (archive_filter_code(archive_.get(), 0) == ARCHIVE_FILTER_NONE) {
        archive_.reset();
        offset_ = std::max<std::int64_t>(begin - 1, 0);
    }
}

std::size_t TextFile::read_some(char* into, std::size_t bytes) {
    if (archive_) {
        const la_ssize_t count = archive_read_data(archive_.get(), into, bytes);
        if (count < 0) throw cannot_unpack(path_, archive_.get());
        return count;
    }
    for (;;) {
        const ssize_t count = pread(file_.number(), into, bytes, offset_of(into));
        if (count >= 0) return count;
        if (errno != EINTR) throw cannot_read(path_);
    }
}

void TextFile::refill() {
    filled_ -= used_;
    std::memmove(buffer_.data(), buffer_.data() + used_, filled_);
    offset_ += static_cast<std::int64_t>(std::exchange(used_, 0));
    while (filled_ < block_bytes && offset_ < end_) {
        const std::size_t count = read_some(buffer_.data() + filled_, block_bytes - filled_);
        if (count == 0) break;
        filled_ += count;
    }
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
        const std::string_view ending = inside_line_ ? cut_ending : "\n";
        lines = {buffer_.data(), filled_ + ending.copy(buffer_.data() + filled_, ending.size())};
    }
    if (offset_ == 0 && lines.starts_with(byte_order_mark)) lines.remove_prefix(byte_order_mark.size());
    return lines;
}

}  // namespace krylith::io
