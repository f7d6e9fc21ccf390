#pragma once

#include <functional>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <variant>

#include "drivers/bench/bench.hpp"
#include "io/files.hpp"
#include "solver/comm/node_share.hpp"
#include "solver/core/settings.hpp"

// What the command line can ask for. Each request is executed by the file named after its command.
namespace krylith::cli {

inline constexpr int exit_success = 0;
inline constexpr int exit_not_solved = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_machine_failed = 3;

// The streams are silent on all ranks but the root.
struct Context {
    const Communicator& comm;
    std::ostream& out;
    std::ostream& err;
    // In a batch: the rank's cores and GPU, if other jobs run beside this one, and whether the batch is
    // ending.
    std::optional<NodeShare> share;
    std::function<bool()> told_to_stop = [] { return false; };
};

// Here and below, an empty name is one that was not given.
struct MatrixSource {
    std::string file, problem;  // one of the two
    io::Layout layout = io::Layout::unstated;

    const std::string& name() const { return file.empty() ? problem : file; }
};

struct SolveRequest {
    MatrixSource matrix;
    std::string rhs, x0, fields, coordinates, reference, output, report, checkpoint;
    Settings options;
    double reference_tol = 1e-6;
    double checkpoint_every = 600;  // seconds
    bool validate = false;
    bool progress = false;  // even if the errors do not go to a terminal
};

struct BatchRequest {
    std::string jobs, junit, state;
    int ranks_per_job = 0;  // all
    bool resume = false;
    bool make_references = false;

    std::string state_path() const { return state.empty() ? jobs + ".state" : state; }
};

struct ConvertRequest {
    std::string input, output;
    io::Layout layout = io::Layout::unstated;
};

struct InspectRequest {
    MatrixSource matrix;
    bool json = false;
};

struct GenerateRequest {
    std::string problem, output;
};

struct DevicesRequest {
    bool check = false;
    bool json = false;
};

// The answer to --help or --version.
struct TextRequest {
    std::string text;
};

using Request = std::variant<TextRequest, SolveRequest, BatchRequest, ConvertRequest, InspectRequest,
                             GenerateRequest, DevicesRequest, bench::Request>;

// Throws an input error for bad usage.
Request parse_command_line(std::span<const std::string> args);

// Each returns the exit status or throws, and is called inside Communicator::collectively.
int execute(const Context& context, const TextRequest& request);
int execute(const Context& context, const SolveRequest& request);
int execute(const Context& context, const BatchRequest& request);
int execute(const Context& context, const ConvertRequest& request);
int execute(const Context& context, const InspectRequest& request);
int execute(const Context& context, const GenerateRequest& request);
int execute(const Context& context, const DevicesRequest& request);
int execute(const Context& context, const bench::Request& request);

}  // namespace krylith::cli
