#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "solver/core/settings.hpp"

namespace krylith {

// One row of the table that every interface reads its option names from.
struct OptionSpec {
    // Empty where the solver decides.
    using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string>;

    std::string name;  // as on the command line, without the dashes
    std::string type;  // "number", "integer", or the choices, such as "auto|cpu|gpu"
    std::string help;
    std::string default_text;
    bool is_switch = false;  // may be named with no value, which means "on"
    bool is_library_only = false;
    // Throws an input error that names the option and what it takes.
    std::function<void(Settings&, std::string_view)> set;
    std::function<Value(const Settings&)> get;
};

std::span<const OptionSpec> option_table();

// Throws an input error for a value out of range.
void check_options(const Settings& options);

// Takes options as the command line writes them, all or none.
void set_options(Settings& options, std::string_view text);
// Those that differ from the defaults, as set_options takes them.
std::string options_text(const Settings& options);

const char* name_of(Method method);
const char* name_of(Precond precond);
const char* name_of(Transport transport);

inline double backward_tolerance(const Options& options) {
    return options.backward_tol.value_or(options.rtol < 1e-3 ? options.rtol / 100 : 0);
}

}  // namespace krylith
