#include "drivers/batch/printable.hpp"

#include <array>
#include <bit>

#include <fmt/format.h>

namespace krylith::batch {
namespace {

// In bytes, of the character that starts `text`; 0 if it is malformed, a control, or barred from XML.
std::size_t printable_length(std::string_view text) {
    const auto first = static_cast<unsigned char>(text[0]);
    const std::size_t length = std::countl_one(first);
    if (length == 0) return first >= ' ' && first != 0x7F ? 1 : 0;
    if (length == 1 || length > 4 || length > text.size()) return 0;
    char32_t code = first & (0x7F >> length);
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xC0) != 0x80) return 0;
        code = code << 6 | (next & 0x3F);
    }
    constexpr std::array<char32_t, 3> least{0xA0, 0x800, 0x10000};
    const bool barred = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
    return code >= least[length - 2] && code <= 0x10FFFF && !barred ? length : 0;
}

}  // namespace

std::string printable(std::string_view bytes) {
    std::string text;
    while (!bytes.empty()) {
        const std::size_t length = printable_length(bytes);
        if (length > 0)
            text += bytes.substr(0, length);
        else
            text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
        bytes.remove_prefix(length > 0 ? length : 1);
    }
    return text;
}

}  // namespace krylith::batch
