#include <algorithm>
#include <vector>

#include <CLI/CLI.hpp>

#include "drivers/cli/commands.hpp"
#include "drivers/problems/problems.hpp"
#include "io/text_line.hpp"
#include "solver/errors.hpp"
#include "solver/option_table.hpp"

namespace krylith::cli {
namespace {

constexpr const char* main_footer = R"(Examples:
  krylith solve data/reacting.mtx -o x.mtx
  mpirun -np 4 krylith solve system.h5 --device gpu --validate -o x.h5
  mpirun -np 8 krylith batch jobs.txt --ranks-per-job 2 --resume
  krylith inspect column.mtx.gz
  krylith solve --help

Exit status:
  0  success: converged, verified, and equal to the reference if one was given
  1  not converged, or different from the reference; the best iterate is still written
  2  bad input or usage
  3  the machine failed: no such device, out of memory, output not writable)";

constexpr const char* solve_examples = R"(Examples:
  krylith solve A.mtx --rhs b.mtx -o x.mtx --report report.json
  krylith solve model.h5:/jacobian --rhs model.h5:/residual --rtol 1e-10 --validate
  mpirun -np 4 krylith solve --problem reacting:40 --device gpu --precond block-jacobi)";

constexpr const char* batch_footer =
    R"(Each line of JOBS holds the arguments of one solve, with paths relative to JOBS:
  column.mtx --rhs column_b.mtx -o column_x.h5   # a comment
  --problem reacting:20 --reference reacting_x.mtx

The exit status is the highest of the jobs'.

Examples:
  krylith batch data/regression.jobs --junit results.xml
  mpirun -np 8 krylith batch jobs.txt --ranks-per-job 2 --resume)";

std::string problem_list() {
    std::string list = "Problems, as NAME:N:\n";
    for (const ProblemName& problem : problem_names())
        list += fmt::format("  {:<14}{}\n", problem.name, problem.description);
    return list + "\n";
}

// An unset shell variable leaves an empty name, or the next option in its place. Neither must pass.
CLI::Option* add_name(CLI::App& command, const std::string& option, std::string& name,
                      const std::string& help, const char* type = "FILE") {
    const auto is_name = [&command](const std::string& text) -> std::string {
        if (text.starts_with('-') && command.get_option_no_throw(text.substr(0, text.find('='))) != nullptr)
            return "the name is missing before " + text;
        return text.empty() ? "the name is empty" : "";
    };
    return command.add_option(option, name, help)->type_name(type)->check(is_name);
}

void add_layout(CLI::App& command, io::Layout& layout) {
    const auto set = [&layout](const std::string& text) {
        const std::string word = io::lower_case(text);
        if (word != "csr" && word != "csc") throw input_error("--layout takes csr or csc, not '{}'", text);
        layout = word == "csr" ? io::Layout::csr : io::Layout::csc;
    };
    command.add_option("--layout", "How an HDF5 matrix is stored, if its file does not say")
        ->type_name("csr|csc")
        ->each(set);
}

constexpr const char* matrix_formats =
    "Matrix Market, HDF5, Harwell-Boeing, SuiteSparse .tar.gz, triplets, or a dump of PETSc, hypre, SciPy or "
    "MATLAB; FILE:/path names one part";

void add_matrix_source(CLI::App& command, MatrixSource& source) {
    add_name(command, "MATRIX", source.file, matrix_formats);
    add_name(command, "--problem", source.problem, "A generated system in place of MATRIX", "NAME:N");
    add_layout(command, source.layout);
}

void require_one_source(const CLI::App& command, const MatrixSource& source) {
    if (command.parsed() && source.file.empty() == source.problem.empty())
        throw input_error("{0} takes either a matrix file or --problem NAME:N; see 'krylith {0} --help'",
                          command.get_name());
}

// Reads `text` as the table's option does, and blames `flag` for a bad value.
void set_option(const OptionSpec& spec, Settings& options, const std::string& text, const std::string& flag) {
    try {
        spec.set(options, text);
    } catch (const Error& error) {
        throw input_error("{}{}", flag, std::string_view(error.what()).substr(spec.name.size()));
    }
}

// Spelt and bounded as a tolerance is.
CLI::Option* add_number(CLI::App& command, const char* flag, double& number, const char* type,
                        const char* help) {
    const auto set = [&number, flag](const std::string& text) {
        Settings parsed;
        set_option(*std::ranges::find(option_table(), "rtol", &OptionSpec::name), parsed, text, flag);
        number = parsed.rtol;
    };
    const std::string described = fmt::format("{} (default: {})", help, number);
    return command.add_option(flag, described)->type_name(type)->each(set);
}

// CLI11 would read 050 as octal, after a sign or a space too.
std::string without_leading_zeros(std::string digits) {
    return digits.erase(0, std::min(digits.find_first_not_of(" +0"), digits.size() - 1));
}

void add_solver_options(CLI::App& command, Settings& options) {
    for (const OptionSpec& spec : option_table()) {
        if (spec.is_library_only) continue;
        const std::string flag = "--" + spec.name;
        const std::string help = fmt::format("{} (default: {})", spec.help, spec.default_text);
        CLI::Option* option = spec.is_switch ? command.add_flag(flag + "{on}", help)
                                             : command.add_option(flag, help)->type_name(spec.type);
        option
            ->group(spec.name.find('.') == std::string::npos ? "Solver options"
                                                             : "Options of a preconditioner")
            ->each(
                [&spec, &options, flag](const std::string& text) { set_option(spec, options, text, flag); });
    }
}

// Adds a command that, if it is the one named, leaves `request` in `chosen`.
template <class T>
CLI::App& add_command(CLI::App& app, const char* name, const char* help, const std::string& footer,
                      const T& request, Request& chosen) {
    return *app.add_subcommand(name, help)->footer(footer)->final_callback([&] { chosen = request; });
}

void describe_solve(CLI::App& command, SolveRequest& solve) {
    add_matrix_source(command, solve.matrix);
    add_name(command, "--rhs", solve.rhs,
             "Right-hand sides, one a column (default: MATRIX's, else A x with x[i] = 1 + sin(i)/2)");
    add_name(command, "--x0", solve.x0, "Initial guess (default: MATRIX's, else zero)");
    add_name(command, "--fields", solve.fields, "A hint for --precond fields: a whole number for each row");
    add_name(command, "--coordinates", solve.coordinates, "A hint for elasticity: a point for each row");
    add_name(command, "-o,--output", solve.output, "Write the solution, as .mtx or .h5");
    add_name(command, "--report", solve.report, "Write a JSON report");
    command.add_flag("--validate", solve.validate, "Check the residual and the solution with Eigen");
    CLI::Option* reference =
        add_name(command, "--reference", solve.reference, "Compare with a stored solution");
    add_number(command, "--reference-tol", solve.reference_tol, "number",
               "The relative 2-norm difference allowed")
        ->needs(reference);
    CLI::Option* checkpoint = add_name(command, "--checkpoint", solve.checkpoint,
                                       "Save progress here, and resume from it if it exists");
    add_number(command, "--checkpoint-every", solve.checkpoint_every, "SECONDS", "How often to save")
        ->needs(checkpoint);
    command.add_flag("--progress", solve.progress,
                     "Show the progress line without a terminal, as under mpirun");
    add_solver_options(command, solve.options);
}

void describe_batch(CLI::App& command, BatchRequest& batch) {
    add_name(command, "JOBS", batch.jobs, "The job list")->required();
    command
        .add_option("--ranks-per-job", batch.ranks_per_job,
                    "Run jobs side by side, on groups of this many ranks (default: all)")
        ->type_name("N")
        ->transform(without_leading_zeros)
        ->check(CLI::Range(1, 1'000'000'000).description(""));
    add_name(command, "--junit", batch.junit, "Write the results as JUnit XML");
    CLI::Option* resume = command.add_flag("--resume", batch.resume, "Skip the jobs that are finished");
    CLI::Option* state =
        add_name(command, "--state", batch.state, "Keep progress here (default: JOBS.state)");
    command
        .add_flag("--make-references", batch.make_references,
                  "Solve with Eigen's SparseLU instead, and replace each job's --reference file")
        ->excludes(resume, state);
}

void describe_bench(CLI::App& command, bench::Request& bench) {
    const auto add_list = [&](const char* option, auto& list, const char* type, const char* help) {
        return command.add_option(option, list, help)->type_name(type)->take_all()->delimiter(',');
    };
    add_list("NAME", bench.names, "", "The benchmarks to run (default: all)");
    command.add_flag("--list", bench.list, "Name the benchmarks and exit");
    add_list("--skip", bench.skip, "NAME", "Leave a benchmark out")->allow_extra_args(false);
    add_list("--problem", bench.problems, "NAME:N",
             "May be repeated (default: diffusive:256 on a GPU, else diffusive:64)")
        ->allow_extra_args(false);
    command.add_option("--matrix", bench.matrices, "A file's system; may be repeated")
        ->type_name("FILE")
        ->take_all()
        ->allow_extra_args(false);
    add_list("--sizes", bench.sizes, "N,N,...", "Run each problem at each of these sizes")
        ->transform(without_leading_zeros)
        ->allow_extra_args(false);
    command.add_option("--repeats", bench.repeats, "The best of this many runs counts (default: 3)")
        ->type_name("N")
        ->transform(without_leading_zeros)
        ->check(CLI::Range(1, 1'000'000).description(""));
    add_number(command, "--max-seconds", bench.max_seconds, "SECONDS",
               "Start no more repeats of a benchmark after this long");
    add_name(command, "--csv", bench.csv, "Write the rows as CSV");
    add_solver_options(command, bench.options);
}

// CLI11 would say only that a subcommand is required.
void require_command(const CLI::App& app, std::span<const std::string> args) {
    if (!args.empty() && (args[0] == "--help" || args[0] == "-h" || args[0] == "--version")) return;
    std::string known;
    for (const CLI::App* command : app.get_subcommands({})) {
        if (!args.empty() && command->get_name() == args[0]) return;
        known += (known.empty() ? "" : ", ") + command->get_name();
    }
    throw input_error("{}; the commands are {}; see 'krylith --help'",
                      args.empty() ? "no command was given" : fmt::format("'{}' is not a command", args[0]),
                      known);
}

// In reverse, as CLI11 wants them. A switch is a flag to it, lest it swallow the matrix's name, so a
// value that follows one is joined to it.
std::vector<std::string> words_for_parser(std::span<const std::string> args) {
    std::vector<std::string> words;
    for (const std::string& word : args) {
        // CLI11 would take the next word for the value, or turn a switch on.
        if (word.starts_with("--") && word.find('=') == word.size() - 1)
            throw input_error("the value is missing after {}", word);
        const auto takes_word = [&](const OptionSpec& spec) {
            const std::vector<std::string> choices = CLI::detail::split(spec.type, '|');
            return spec.is_switch && words.back() == "--" + spec.name &&
                   std::ranges::count(choices, io::lower_case(word)) > 0;
        };
        if (!words.empty() && std::ranges::any_of(option_table(), takes_word))
            words.back() += "=" + word;
        else
            words.push_back(word);
    }
    std::ranges::reverse(words);
    return words;
}

}  // namespace

Request parse_command_line(std::span<const std::string> args) {
    CLI::App app("Solves large sparse linear systems A x = b, on GPUs or CPUs, alone or under mpirun.",
                 "krylith");
    app.option_defaults()->take_last();
    app.set_version_flag("--version", "krylith " KRYLITH_VERSION, "Print the version and exit");
    app.require_subcommand(1);
    app.footer(main_footer);
    Request chosen;

    SolveRequest solve;
    CLI::App& solving =
        add_command(app, "solve", "Solve one system", problem_list() + solve_examples, solve, chosen);
    describe_solve(solving, solve);

    BatchRequest batch;
    describe_batch(add_command(app, "batch", "Solve the systems of a job list", batch_footer, batch, chosen),
                   batch);

    ConvertRequest convert;
    CLI::App& converting = add_command(app, "convert", "Rewrite a matrix, vector or system in another format",
                                       "Example:\n  krylith convert A.mtx.gz A.h5", convert, chosen);
    add_name(converting, "IN", convert.input, matrix_formats)->required();
    add_name(converting, "OUT", convert.output, "Its ending, .mtx or .h5, gives the format")->required();
    add_layout(converting, convert.layout);

    InspectRequest inspect;
    CLI::App& inspecting =
        add_command(app, "inspect", "Describe a matrix, and the memory that a solve needs",
                    problem_list() + "Example:\n  krylith inspect A.mtx --json", inspect, chosen);
    add_matrix_source(inspecting, inspect.matrix);
    inspecting.add_flag("--json", inspect.json, "Print JSON");

    GenerateRequest generate;
    CLI::App& generating = add_command(
        app, "generate", "Write a benchmark system",
        problem_list() + "Example:\n  krylith generate diffusive:20 -o system.h5", generate, chosen);
    add_name(generating, "PROBLEM", generate.problem, "One of the problems below", "NAME:N")->required();
    add_name(generating, "-o,--output", generate.output, "An .h5 gets A and b, an .mtx A alone")->required();

    DevicesRequest devices;
    CLI::App& listing = add_command(app, "devices", "Show the hardware, and which rank gets which GPU",
                                    "Example:\n  mpirun -np 4 krylith devices --check", devices, chosen);
    listing.add_flag("--check", devices.check, "Try an exchange between the ranks on each transport");
    listing.add_flag("--json", devices.json, "Print JSON");

    bench::Request bench;
    describe_bench(
        add_command(app, "bench", "Time kernels and solves beside the hardware's limits",
                    problem_list() + "Examples:\n  krylith bench --skip solve --csv bench.csv\n  krylith "
                                     "bench fixed solve --problem bratu --sizes 50,200,1000",
                    bench, chosen),
        bench);

    require_command(app, args);
    try {
        app.parse(words_for_parser(args));
    } catch (const CLI::CallForVersion&) {
        return TextRequest{app.version() + "\n"};
    } catch (const CLI::CallForHelp&) {
        return TextRequest{app.help()};
    } catch (const CLI::ParseError& error) {
        const std::string command = args[0].starts_with('-') ? "" : args[0] + " ";
        throw input_error("{}; see 'krylith {}--help'", error.what(), command);
    }
    require_one_source(solving, solve.matrix);
    require_one_source(inspecting, inspect.matrix);
    return chosen;
}

}  // namespace krylith::cli
