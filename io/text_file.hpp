#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/descriptor.hpp"

struct archive;

namespace krylith::io {

// A plain or compressed text file, read as blocks of whole lines in constant memory.
class TextFile {
public:
    // Small enough to stay in a core's cache. A longer line is cut, and ends in "...".
    static constexpr std::size_t block_bytes = std::size_t{1} << 18;
    static constexpr std::int64_t no_end = std::numeric_limits<std::int64_t>::max();

    // The lines that start in the bytes [begin, end) of the text.
    explicit TextFile(std::string path, std::int64_t begin = 0, std::int64_t end = no_end);

    bool is_compressed() const { return archive_ != nullptr; }
    // Each line ends in '\n'. Empty at the end. Valid until the next call.
    std::string_view next_lines();
    // Where a character of the current lines is in the text.
    std::int64_t offset_of(const char* character) const { return offset_ + (character - buffer_.data()); }

private:
    void refill();
    std::size_t read_some(char* into, std::size_t bytes);

    std::string path_;
    Descriptor file_;
    std::unique_ptr<archive, int (*)(archive*)> archive_;
    std::vector<char> buffer_;
    std::size_t filled_ = 0, used_ = 0;
    std::int64_t offset_ = 0;  // of the buffer in the text
    std::int64_t begin_, end_;
    bool inside_line_;  // one that is not ours, or was cut
};

}  // namespace krylith::io
