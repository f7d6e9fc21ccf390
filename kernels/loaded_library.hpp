#pragma once

#include <string_view>

#include <link.h>

namespace krylith {

// Whether this process has loaded a shared library whose path holds `name`. It touches no file.
inline bool is_loaded(std::string_view name) {
    const auto matches = [](dl_phdr_info* library, std::size_t, void* wanted) -> int {
        return std::string_view(library->dlpi_name).find(*static_cast<std::string_view*>(wanted)) !=
               std::string_view::npos;
    };
    return dl_iterate_phdr(matches, &name) != 0;
}

}  // namespace krylith
