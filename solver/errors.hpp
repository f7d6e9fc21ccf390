#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <krylith/error.hpp>

namespace krylith {

template <class... Args>
Error input_error(fmt::format_string<Args...> text, Args&&... args) {
    return {ErrorKind::input, fmt::format(text, std::forward<Args>(args)...)};
}

template <class... Args>
Error machine_error(fmt::format_string<Args...> text, Args&&... args) {
    return {ErrorKind::machine, fmt::format(text, std::forward<Args>(args)...)};
}

// Follows the first of `count` things that a message is about.
inline std::string like_more(std::int64_t count) {
    return count > 1 ? fmt::format(", like {} more", count - 1) : "";
}

// Such as "1.4 GB".
inline std::string readable_bytes(double bytes) {
    if (bytes >= 1e12) return fmt::format("{:.1f} TB", bytes / 1e12);
    if (bytes >= 1e9) return fmt::format("{:.1f} GB", bytes / 1e9);
    if (bytes >= 1e6) return fmt::format("{:.1f} MB", bytes / 1e6);
    return fmt::format("{:.1f} kB", bytes / 1e3);
}

}  // namespace krylith
