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

#include "solver/core/registry.hpp"
#include "solver/errors.hpp"
#include "solver/monitor.hpp"
#include "solver/words.hpp"

namespace krylith {
namespace {

template <class T>
using Choices = std::vector<std::pair<const char*, T>>;

// The released enum's. Later preconditioners have a name alone.
const Choices<Precond>& enumerated_preconditioners() {
    static const Choices<Precond> choices{
        {"auto", Precond::automatic}, {"none", Precond::none},
        {"jacobi", Precond::jacobi},  {"block-jacobi", Precond::block_jacobi},
        {"ilu0", Precond::ilu0},      {"ilut", Precond::ilut},
        {"amg", Precond::amg},        {"lu", Precond::lu}};
    return choices;
}

const Choices<Method>& krylov_methods() {
    static const Choices<Method> choices{{"auto", Method::automatic},
                                         {"gmres", Method::gmres},
                                         {"cg", Method::cg},
                                         {"bicgstab", Method::bicgstab}};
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

// The names of the methods that have a quality, each as its own value.
Choices<std::string> methods_that(bool Factory::*quality) {
    Choices<std::string> names;
    for (const Factory& factory : factories())
        if (factory.*quality) names.emplace_back(factory.name, factory.name);
    return names;
}

template <class T>
std::string joined(const Choices<T>& choices) {
    std::string type;
    for (const auto& [word, value] : choices) type += (type.empty() ? "" : "|") + std::string(word);
    return type;
}

template <class T>
T parse_choice(const std::string& name, const Choices<T>& choices, std::string_view text) {
    const auto found = std::ranges::find(choices, plain_spelling(text), &Choices<T>::value_type::first);
    if (found == choices.end())
        throw input_error("{} takes one of {}, not '{}'", name, joined(choices), text);
    return found->second;
}

struct NumberRange {
    double least, most;
    bool is_whole;

    double checked(const std::string& name, double value, std::string_view text) const {
        if (value >= least && value <= most && (!is_whole || value == std::floor(value))) return value;
        const bool unbounded = most == std::numeric_limits<double>::max();
        throw input_error(
            "{} takes a {}number {}, not '{}'", name, is_whole ? "whole " : "",
            unbounded ? fmt::format("of {} or more", least) : fmt::format("from {} to {}", least, most),
            text);
    }
    double parse(const std::string& name, std::string_view text) const {
        std::string plain = plain_spelling(text);
        std::ranges::replace(plain, 'd', 'e');
        double value = NAN;
        const char* end = plain.data() + plain.size();
        if (std::from_chars(plain.data(), end, value).ptr != end) value = NAN;
        return checked(name, value, text);
    }
    OptionSpec::Value as_value(double value) const {
        if (is_whole) return static_cast<std::int64_t>(value);
        return value;
    }
};

// `Holder` is Options or Settings.
template <class T, class Holder>
OptionSpec choice(const char* name, T Holder::*field, const Choices<T>& choices, const char* help) {
    OptionSpec spec{name, joined(choices), help, name_in(choices, Holder{}.*field)};
    spec.set = [=](Settings& options, std::string_view text) {
        options.*field = parse_choice(name, choices, text);
    };
    spec.get = [=](const Settings& options) { return OptionSpec::Value(name_in(choices, options.*field)); };
    return spec;
}

// `Field` is bool or std::optional<bool>.
template <class Field, class Holder>
OptionSpec on_off(const char* name, Field Holder::*field, const char* help) {
    Choices<Field> choices{{"on", true}, {"off", false}};
    if (!std::is_same_v<Field, bool>) choices.insert(choices.begin(), {"auto", Field{}});
    OptionSpec spec = choice(name, field, choices, help);
    spec.is_switch = true;
    return spec;
}

// `Field` is T or std::optional<T>.
template <class T, class Field, class Holder>
OptionSpec number(const char* name, Field Holder::*field, double least, double most, const char* help,
                  const char* unless_set = nullptr) {
    const NumberRange range{least, most, std::is_integral_v<T>};
    const std::optional<T> standard = Holder{}.*field;
    OptionSpec spec{name, range.is_whole ? "integer" : "number", help,
                    standard ? fmt::format("{}", *standard) : unless_set};
    spec.set = [=](Settings& options, std::string_view text) {
        if (unless_set != nullptr && plain_spelling(text) == "auto") return void(options.*field = Field{});
        options.*field = static_cast<T>(range.parse(name, text));
    };
    spec.get = [=](const Settings& options) -> OptionSpec::Value {
        const std::optional<T> value = options.*field;
        if (!value) return {};
        return range.as_value(range.checked(name, *value, fmt::format("{}", *value)));
    };
    return spec;
}

OptionSpec preconditioner_option() {
    Choices<std::string> names = methods_that(&Factory::can_be_named);
    names.insert(names.begin(), {"auto", "auto"});
    return choice("precond", &Settings::preconditioner, names,
                  "The preconditioner; a named one is never swapped for another");
}

// The released field is a plain number, so -1 stands for auto.
OptionSpec lu_memory_option() {
    const OptionSpec plain =
        number<double>("lu-memory", &Options::lu_memory, 0, std::numeric_limits<double>::max(),
                       "The most memory for lu's factors, in GB");
    OptionSpec spec = plain;
    spec.default_text = "most of what is free";
    spec.set = [=](Settings& options, std::string_view text) {
        if (plain_spelling(text) == "auto") return void(options.lu_memory = Options{}.lu_memory);
        plain.set(options, text);
    };
    spec.get = [=](const Settings& options) {
        return options.lu_memory == Options{}.lu_memory ? OptionSpec::Value{} : plain.get(options);
    };
    return spec;
}

OptionSpec transpose_option() {
    OptionSpec spec =
        choice("transpose", &Settings::transpose,
               {{"off", Transpose::no}, {"on", Transpose::yes}, {"conjugate", Transpose::conjugate}},
               "Solve with the matrix's transpose, or its conjugate transpose");
    spec.is_switch = true;
    return spec;
}

OptionSpec word_of_part(const std::string& name, const Choices<std::string>& words,
                        const std::string& standard, const std::string& help) {
    OptionSpec spec{name, joined(words), help, standard};
    spec.set = [=](Settings& options, std::string_view text) {
        options.of_parts[name] = parse_choice(name, words, text);
    };
    spec.get = [=](const Settings& options) -> OptionSpec::Value {
        const auto found = options.of_parts.find(name);
        return found != options.of_parts.end() ? std::get<std::string>(found->second) : standard;
    };
    return spec;
}

OptionSpec parameter_of_part(const std::string& name, const Parameter& parameter, const std::string& help) {
    if (!parameter.words.empty()) {
        Choices<std::string> words;
        for (const char* word : parameter.words) words.emplace_back(word, word);
        return word_of_part(name, words, parameter.words.front(), help);
    }
    const NumberRange range{parameter.least, parameter.most, parameter.is_whole};
    const std::optional<double> standard = parameter.standard;
    OptionSpec spec{name, range.is_whole ? "integer" : "number", help,
                    standard ? fmt::format("{}", *standard) : "auto"};
    spec.set = [=](Settings& options, std::string_view text) {
        if (!standard && plain_spelling(text) == "auto") return void(options.of_parts.erase(name));
        options.of_parts[name] = range.parse(name, text);
    };
    spec.get = [=](const Settings& options) -> OptionSpec::Value {
        const auto found = options.of_parts.find(name);
        const std::optional<double> value =
            found != options.of_parts.end() ? std::get<double>(found->second) : standard;
        return value ? range.as_value(*value) : OptionSpec::Value{};
    };
    return spec;
}

// Those of a method that lies at `path`, and of every method that may lie within it.
void add_options_of_part(const std::string& path, const Factory& factory, std::vector<OptionSpec>& table) {
    const std::string condition = path == factory.name ? "" : fmt::format("With {}: ", factory.name);
    for (const Parameter& parameter : factory.parameters)
        table.push_back(
            parameter_of_part(path + '.' + parameter.name, parameter, condition + parameter.help));
    for (const Role& role : factory.roles) {
        const Choices<std::string> methods = methods_that(role.qualification);
        table.push_back(word_of_part(path + '.' + role.name, methods, role.standard, condition + role.help));
        for (const auto& [method, same] : methods)
            add_options_of_part(path + '.' + role.name, factory_of(method), table);
    }
}

std::vector<OptionSpec> with_options_of_parts(std::vector<OptionSpec> table) {
    for (const Factory& factory : factories()) add_options_of_part(factory.name, factory, table);
    return table;
}

OptionSpec library_file(const char* name, std::string Settings::*field, const char* help) {
    const auto checked = [=](std::string_view path) {
        const std::string plain = plain_spelling(path);
        if (path.find('\0') != path.npos) throw input_error("{} holds a null character", name);
        if (!path.empty() && !plain.ends_with(".h5") && !plain.ends_with(".hdf5"))
            throw input_error("{} takes the name of a file that ends in .h5, not '{}'", name, path);
        return std::string(path);
    };
    OptionSpec spec{
        .name = name, .type = "file", .help = help, .default_text = "none", .is_library_only = true};
    spec.set = [=](Settings& options, std::string_view text) { options.*field = checked(text); };
    spec.get = [=](const Settings& options) { return OptionSpec::Value(checked(options.*field)); };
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
    static const std::vector<OptionSpec> table = with_options_of_parts({
        choice("device", &Options::device,
               {{"auto", DeviceKind::automatic}, {"cpu", DeviceKind::cpu}, {"gpu", DeviceKind::gpu}},
               "Where to solve; auto keeps small systems on the CPU"),
        choice("method", &Options::method, krylov_methods(),
               "The Krylov method; auto takes cg for a symmetric definite matrix, and else gmres"),
        preconditioner_option(),
        transpose_option(),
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
        number<int>("block-size", &Options::block_size, 1, 256, "Unknowns per cell or node", "detected"),
        number<int>("rhs-at-once", &Settings::rhs_at_once, 1, most_vectors,
                    "The most right-hand sides that are solved together, each with a basis of its own",
                    "8; 4 on the CPU, unless under lu"),
        number<int>("past-solutions", &Settings::past_solutions, 0, most_vectors,
                    "Improve each first guess by a combination of this many earlier solutions"),
        on_off("flexible", &Options::flexible, "Flexible GMRES, which keeps a second basis"),
        choice(
            "partition", &Options::partition,
            {{"auto", Partitioning::automatic}, {"rows", Partitioning::rows}, {"graph", Partitioning::graph}},
            "How rows are shared among ranks: as they come, or by the matrix's graph"),
        number<int>("overlap", &Options::overlap, 0, 100,
                    "Layers of other ranks' rows that ilu0, ilut and schwarz take in"),
        number<double>("fill", &Options::fill, 1, any,
                       "The most entries in ilut's factors, over the matrix's"),
        number<int>("gather-limit", &Options::gather_limit, 0, 2e9,
                    "The most entries that matching, graph partitioning or lu may bring onto one rank"),
        lu_memory_option(),
        on_off("estimate-error", &Options::estimate_error,
               "Estimate the solution's error; auto does unless backward-tol is off"),
        on_off("reproducible", &Options::reproducible,
               "The same bits on any number of ranks and threads of one device type"),
        on_off("gather-ranks", &Settings::gather_ranks,
               "Whether ranks that share a GPU hand their rows to one of them"),
        choice("transport", &Options::transport, transports(), "How GPU arrays travel between ranks"),
        library_file("save-failure", &Options::save_failure,
                     "Write a system that is not solved to this file"),
        library_file("save-each", &Settings::save_each,
                     "Write each system to this file, with a number in its name"),
    });
    return table;
}

// A value that is not in the enum gets no name, which check_options refuses.
Settings::Settings(const Options& options) : Options(options) {
    const auto found =
        std::ranges::find(enumerated_preconditioners(), precond, &Choices<Precond>::value_type::second);
    preconditioner = found != enumerated_preconditioners().end() ? found->first : "";
}

void check_options(const Settings& options) {
    for (const OptionSpec& spec : option_table()) spec.get(options);
    if (!options.reproducible) return;
    if (!options.is_automatic() && !factory_of(options.preconditioner).is_reproducible) {
        std::string others = "auto";
        for (const Factory& factory : factories())
            if (factory.is_reproducible && factory.can_be_named) others += fmt::format(", {}", factory.name);
        throw input_error(
            "precond {} depends on how the rows are shared among ranks, so it is not reproducible; use {}",
            options.preconditioner, others.replace(others.rfind(','), 1, " or"));
    }
    if (options.partition == Partitioning::graph)
        throw input_error("partition graph is not reproducible; use auto or rows");
}

void set_options(Settings& options, std::string_view text) {
    Settings changed = options;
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

std::string options_text(const Settings& options) {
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

const char* name_of(Method method) { return name_in(krylov_methods(), method); }
const char* name_of(Precond precond) { return name_in(enumerated_preconditioners(), precond); }
const char* name_of(Transport transport) { return name_in(transports(), transport); }

}  // namespace krylith
