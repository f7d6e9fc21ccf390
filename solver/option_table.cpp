#include "solver/option_table.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <limits>
#include <sstream>
#include <utility>
#include <vector>

#include "solver/errors.hpp"
#include "solver/monitor.hpp"
#include "solver/words.hpp"

namespace krylith {
namespace {

template <class T>
using Choices = std::vector<std::pair<const char*, T>>;

const Choices<Precond>& preconditioners() {
    static const Choices<Precond> choices{
        {"auto", Precond::automatic}, {"none", Precond::none},
        {"jacobi", Precond::jacobi},  {"block-jacobi", Precond::block_jacobi},
        {"ilu0", Precond::ilu0},      {"ilut", Precond::ilut},
        {"amg", Precond::amg},        {"lu", Precond::lu}};
    return choices;
}

const Choices<Transport>& transports() {
    static const Choices<Transport> choices{{"auto", Transport::automatic},
                                            {"staged", Transport::staged},
                                            {"mpi", Transport::mpi},
                                            {"nccl", Transport::nccl}};
    return choices;
}

template <class T>
const char* name_in(const Choices<T>& choices, const T& value) {
    const auto found = std::ranges::find(choices, value, &Choices<T>::value_type::second);
    if (found == choices.end()) throw input_error("an option holds a value that is none of its choices");
    return found->first;
}

// People write "Block_Jacobi" and "1.0D-8" too.
std::string plain_spelling(std::string_view text) {
    std::string plain(text.starts_with('+') ? text.substr(1) : text);
    for (char& c : plain) c = c == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return plain;
}

template <class T>
OptionSpec choice(const char* name, T Options::*field, const Choices<T>& choices, const char* help) {
    std::string type;
    for (const auto& [word, value] : choices) type += (type.empty() ? "" : "|") + std::string(word);
    OptionSpec spec{name, type, help, name_in(choices, Options{}.*field)};
    spec.set = [=](Options& options, std::string_view text) {
        const auto found = std::ranges::find(choices, plain_spelling(text), &Choices<T>::value_type::first);
        if (found == choices.end()) throw input_error("{} takes one of {}, not '{}'", name, type, text);
        options.*field = found->second;
    };
    spec.get = [=](const Options& options) { return OptionSpec::Value(name_in(choices, options.*field)); };
    return spec;
}

// `Field` is bool or std::optional<bool>.
template <class Field>
OptionSpec on_off(const char* name, Field Options::*field, const char* help) {
    Choices<Field> choices{{"on", true}, {"off", false}};
    if (!std::is_same_v<Field, bool>) choices.insert(choices.begin(), {"auto", Field{}});
    OptionSpec spec = choice(name, field, choices, help);
    spec.is_switch = true;
    return spec;
}

// `Field` is T or std::optional<T>.
template <class T, class Field>
OptionSpec number(const char* name, Field Options::*field, double least, double most, const char* help,
                  const char* unless_set = nullptr) {
    constexpr bool whole = std::is_integral_v<T>;
    const auto checked = [=](double value, std::string_view text) {
        if (value >= least && value <= most && (!whole || value == std::floor(value)))
            return static_cast<T>(value);
        const bool unbounded = most == std::numeric_limits<double>::max();
        throw input_error(
            "{} takes a {}number {}, not '{}'", name, whole ? "whole " : "",
            unbounded ? fmt::format("of {} or more", least) : fmt::format("from {} to {}", least, most),
            text);
    };
    const std::optional<T> standard = Options{}.*field;
    OptionSpec spec{name, whole ? "integer" : "number", help,
                    standard ? fmt::format("{}", *standard) : unless_set};
    spec.set = [=](Options& options, std::string_view text) {
        std::string plain = plain_spelling(text);
        if (unless_set != nullptr && plain == "auto") return void(options.*field = Field{});
        std::ranges::replace(plain, 'd', 'e');
        double value = NAN;
        const char* end = plain.data() + plain.size();
        if (std::from_chars(plain.data(), end, value).ptr != end) value = NAN;
        options.*field = checked(value, text);
    };
    spec.get = [=](const Options& options) -> OptionSpec::Value {
        const std::optional<T> value = options.*field;
        if (!value) return {};
        return std::conditional_t<whole, std::int64_t, double>{checked(*value, fmt::format("{}", *value))};
    };
    return spec;
}

OptionSpec library_file(const char* name, std::string Options::*field, const char* help) {
    const auto checked = [=](std::string_view path) {
        const std::string plain = plain_spelling(path);
        if (path.find('\0') != path.npos) throw input_error("{} holds a null character", name);
        if (!path.empty() && !plain.ends_with(".h5") && !plain.ends_with(".hdf5"))
            throw input_error("{} takes the name of a file that ends in .h5, not '{}'", name, path);
        return std::string(path);
    };
    OptionSpec spec{
        .name = name, .type = "file", .help = help, .default_text = "none", .is_library_only = true};
    spec.set = [=](Options& options, std::string_view text) { options.*field = checked(text); };
    spec.get = [=](const Options& options) { return OptionSpec::Value(checked(options.*field)); };
    return spec;
}

const OptionSpec& option_named(std::string_view name) {
    const auto table = option_table();
    const std::string plain = plain_spelling(name.substr(std::min(name.find_first_not_of('-'), name.size())));
    const auto found = std::ranges::find(table, plain, &OptionSpec::name);
    if (found != table.end()) return *found;
    std::string known;
    for (const OptionSpec& spec : table) known += (known.empty() ? "" : ", ") + spec.name;
    throw input_error("'{}' is not an option; they are {}", name, known);
}

}  // namespace

std::span<const OptionSpec> option_table() {
    constexpr double any = std::numeric_limits<double>::max();
    static const std::vector<OptionSpec> table{
        choice("device", &Options::device,
               {{"auto", DeviceKind::automatic}, {"cpu", DeviceKind::cpu}, {"gpu", DeviceKind::gpu}},
               "Where to solve; auto keeps small systems on the CPU"),
        choice("method", &Options::method,
               {{"gmres", Method::gmres}, {"cg", Method::cg}, {"bicgstab", Method::bicgstab}},
               "The Krylov method; cg needs a symmetric definite matrix"),
        choice("precond", &Options::precond, preconditioners(),
               "The preconditioner; a named one is never swapped for another"),
        choice(
            "precision", &Options::precision,
            {{"auto", Precision::automatic}, {"double", Precision::double_only}, {"mixed", Precision::mixed}},
            "Precision of the inner work, never of the answer"),
        number<double>("rtol", &Options::rtol, 0, any, "Stop when |b - A x| <= max(rtol |b|, atol)"),
        number<double>("atol", &Options::atol, 0, any, "Absolute tolerance on the residual"),
        number<double>(
            "backward-tol", &Options::backward_tol, 0, any,
            "Unless atol is met, go on until the componentwise backward error is this small; 0 is off",
            "rtol / 100; off from rtol 1e-3"),
        number<int>("max-iters", &Options::max_iters, 0, std::numeric_limits<int>::max(), "Iteration limit"),
        number<int>("restart", &Options::restart, 1, longest_cycle, "Iterations in a GMRES cycle"),
        number<int>("block-size", &Options::block_size, 1, 128, "Unknowns per cell or node", "detected"),
        on_off("flexible", &Options::flexible, "Flexible GMRES, which keeps a second basis"),
        choice(
            "partition", &Options::partition,
            {{"auto", Partitioning::automatic}, {"rows", Partitioning::rows}, {"graph", Partitioning::graph}},
            "How rows are shared among ranks: as they come, or by the matrix's graph"),
        number<int>("overlap", &Options::overlap, 0, 100,
                    "Layers of other ranks' rows that ilu0 and ilut take in"),
        number<double>("fill", &Options::fill, 1, any,
                       "The most entries in ilut's factors, over the matrix's"),
        number<int>("gather-limit", &Options::gather_limit, 0, 2e9,
                    "The most entries that matching, graph partitioning or lu may bring onto one rank"),
        number<double>("lu-memory", &Options::lu_memory, 0, any, "The most memory for lu's factors, in GB"),
        on_off("estimate-error", &Options::estimate_error,
               "Estimate the solution's error; auto does unless backward-tol is off"),
        on_off("reproducible", &Options::reproducible,
               "The same bits on any number of ranks and threads of one device type"),
        choice("transport", &Options::transport, transports(), "How GPU arrays travel between ranks"),
        library_file("save-failure", &Options::save_failure,
                     "Write a system that is not solved to this file"),
    };
    return table;
}

void check_options(const Options& options) {
    for (const OptionSpec& spec : option_table()) spec.get(options);
    if (!options.reproducible) return;
    if (options.precond == Precond::ilu0 || options.precond == Precond::ilut ||
        options.precond == Precond::amg)
        throw input_error(
            "precond {} depends on how the rows are shared among ranks, so it is not reproducible; use auto, "
            "none, jacobi, block-jacobi or lu",
            name_of(options.precond));
    if (options.partition == Partitioning::graph)
        throw input_error("partition graph is not reproducible; use auto or rows");
}

void set_options(Options& options, std::string_view text) {
    Options changed = options;
    const std::vector<std::string> words = split_words(text);
    for (std::size_t k = 0; k < words.size(); ++k) {
        const std::string_view word = words[k];
        const std::size_t equals = word.find('=');
        const OptionSpec& spec = option_named(word.substr(0, equals));
        const bool value_follows = k + 1 < words.size() &&
                                   !words[k + 1].starts_with(spec.is_switch ? "-" : "--") &&
                                   !(spec.is_switch && words[k + 1].find('=') != word.npos);
        if (equals == word.npos && !value_follows && !spec.is_switch)
            throw input_error("{} needs a value: {}", spec.name, spec.type);
        spec.set(changed, equals != word.npos ? word.substr(equals + 1)
                          : value_follows     ? std::string_view(words[++k])
                                              : "on");
    }
    options = std::move(changed);
}

std::string options_text(const Options& options) {
    std::ostringstream text;
    for (const OptionSpec& spec : option_table()) {
        const OptionSpec::Value value = spec.get(options);
        if (value == spec.get({})) continue;
        text << (text.tellp() > 0 ? " --" : "--") << spec.name << ' ';
        std::visit(
            [&]<class T>(const T& held) {
                if constexpr (!std::is_same_v<T, std::monostate>) {
                    const std::string word = fmt::format("{}", held);
                    if (spec.is_library_only)
                        text << std::quoted(word);
                    else
                        text << word;
                }
            },
            value);
    }
    return text.str();
}

const char* name_of(Precond precond) { return name_in(preconditioners(), precond); }
const char* name_of(Transport transport) { return name_in(transports(), transport); }

}  // namespace krylith
