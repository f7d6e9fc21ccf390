#include "drivers/cli/solve.hpp"

#include <algorithm>
#include <filesystem>
#include <future>

#include "drivers/cli/checkpointing.hpp"
#include "drivers/cli/common.hpp"
#include "drivers/cli/json.hpp"
#include "drivers/cli/outputs.hpp"
#include "drivers/cli/progress.hpp"
#include "drivers/cli/signal_trap.hpp"
#include "drivers/cli/solve_inputs.hpp"
#include "drivers/cpp/front_end.hpp"
#include "io/output_file.hpp"
#include "kernels/callers_gpu.hpp"
#include "kernels/hardware.hpp"
#include "solver/comm/gathering.hpp"
#include "solver/comm/placement.hpp"
#include "solver/comm/transport.hpp"
#include "solver/errors.hpp"
#include "solver/memory_budget.hpp"
#include "solver/option_table.hpp"
#include "solver/reference/reference.hpp"
#include "solver/stages.hpp"
#include "solver/stopwatch.hpp"

namespace krylith::cli {
namespace {

int threads_in(const Context& context) {
    return context.share ? context.share->threads : threads_for_rank(context.comm);
}

ChosenDevice device_in(const Context& context, const Options& options, Demand demand) {
    return context.share ? choose_device(context.comm, *context.share, options, demand)
                         : choose_device(context.comm, options, demand);
}

void describe_placement(const Context& context, const Device& device, SolveReport& report) {
    const Communicator& comm = context.comm;
    report.ranks = comm.size();
    report.threads = device.threads();
    report.peak_device_bytes = comm.max<std::uint64_t>(device.peak_bytes());
    if (!device.is_gpu()) return;
    const RankPlace place = (context.share ? *context.share : share_of_node(comm)).place;
    report.ranks_share_gpu = comm.any(place.ranks_on_gpu > 1);
    report.gpu = survey_gpus().gpus.at(ordinal_of(device)).name;
}

// Sets the trap if it is not set, and leaves it so: a signal must not cut short the writing of an answer.
void solve_all(const Context& context, const SolveRequest& request, const ChosenDevice& chosen,
               Inputs& inputs, std::optional<SignalTrap>& trap, SolveReport& report) {
    const Device& device = chosen.device;
    const Stopwatch total;
    Checkpointing checkpointing(context, request, inputs.solved_matrix(), inputs.b, inputs.x,
                                device.threads());
    report.resumed_from_iteration = checkpointing.resumed_from_iteration();
    if (!trap) trap.emplace();
    const auto stopping = [&] { return context.told_to_stop() || trap->sprung(); };
    ProgressLine line(context.err, request.progress);
    const StageMonitor on_stage = [&](const char* stage) {
        line.show_stage(stage);
        return !stopping();
    };
    const StageWatch watch(on_stage, true);

    Solver solver;
    FrontEnd::configure(solver, request.options);
    FrontEnd::of(solver) = {.comm = context.comm,
                            .choose_device = [&](Demand) { return chosen; },
                            .reads_environment = false,
                            .is_complex = inputs.A.is_complex,
                            .watch =
                                [&](int column, const Progress& progress) {
                                    line.show(column, inputs.b.count, progress);
                                    return !stopping();
                                },
                            .is_stopping = stopping};
    checkpointing.attach(FrontEnd::of(solver), device);
    solver.set_matrix(Matrix::csr(inputs.A.row_start, inputs.A.column, inputs.A.value));
    if (!request.validate) {  // the solver has its own copy
        inputs.A = {};
        inputs.transposed.reset();
    }

    LinearSolver& core = FrontEnd::core_of(solver);
    if (inputs.fields) core.set_fields(inputs.fields->values);
    if (inputs.coordinates) core.set_coordinates(inputs.coordinates->count, inputs.coordinates->values);
    report.transport = transport_name(core.comm(), device);
    report.block_size = core.block_size();
    Profile& profile = core.comm().link()->profile;
    if (!request.report.empty()) profile.enable(device);
    for (Result& result : solver.solve(inputs.b.count, inputs.b.values, inputs.x.values)) {
        report.seconds.solve += result.solve_seconds;
        report.columns.push_back({std::move(result)});
    }
    report.inertia = core.inertia();
    report.fields = core.fields();
    report.method = core.method();
    report.independent_rows = core.independent_rows();
    report.spending = context.comm.gather<Spending>({&profile.spent, 1});
    // All else is set-up, such as moving on to a stronger preconditioner in the middle of a solve.
    report.seconds.setup = total.seconds() - report.seconds.solve;
    const Stopwatch writing;
    checkpointing.save();
    report.seconds.write = writing.seconds();
}

// The inputs stay where the leaders have them, and the other ranks then own no rows.
void solve_on_leaders(const Context& context, const SolveRequest& request, const Gathering& gathering,
                      Inputs& inputs, std::optional<SignalTrap>& trap, SolveReport& report) {
    const Communicator& comm = context.comm;
    const Stopwatch moving;
    const Partition among_all = Partition::of_counts(comm, gathering.sum_of_members(inputs.A.rows()));
    inputs.for_each_part([&](auto& part) { part = repartition(comm, std::move(part), among_all); });
    const double seconds_moving = moving.seconds();
    if (!trap) trap.emplace();
    gathering.on_leaders([&] {
        const Partition among_leaders = Partition::of_counts(gathering.leaders(), among_all.count());
        inputs.for_each_part([&](auto& part) { part.partition = among_leaders; });
        const Context of_leaders{gathering.leaders(), context.out, context.err, context.share,
                                 context.told_to_stop};
        solve_all(of_leaders, request, gathering.device(), inputs, trap, report);
        describe_placement(of_leaders, gathering.device().device, report);
    });
    inputs.for_each_part([&](auto& part) { part.partition = among_all; });

    std::vector<Result> results;
    for (const Outcome& column : report.columns) results.push_back(column.result);
    broadcast(comm, results);
    report.columns.clear();
    for (Result& result : results) report.columns.push_back({std::move(result)});
    report.seconds.setup += seconds_moving;
    report.ranks = comm.size();
    report.gathered_onto = gathering.leader_count();
    report.ranks_share_gpu = report.gpu.has_value();
}

void validate(const Communicator& comm, const Options& options, const Inputs& inputs, SolveReport& report) {
    const auto ours = reference::residuals(comm, inputs.solved_matrix(), inputs.b, inputs.x);
    for (int k = 0; k < inputs.b.count; ++k)
        report.columns[k].eigen_residual = {ours[k].relative, ours[k].meets(options.rtol, options.atol)};

    const reference::DirectSolution direct =
        report.worst().result.status == Status::interrupted
            ? reference::DirectSolution{{}, "the solve was interrupted"}
            : reference::solve_directly(comm, inputs.solved_matrix(), inputs.b);
    report.why_no_direct_solve = direct.why_none;
    if (!direct.x) return;
    const auto theirs = reference::residuals(comm, inputs.solved_matrix(), inputs.b, *direct.x);
    for (int k = 0; k < inputs.b.count; ++k) {
        const double difference = reference::relative_difference(comm, inputs.x[k], (*direct.x)[k]);
        report.columns[k].direct_difference = difference;
        if (difference > 1e-4 && ours[k].meets(options.rtol, options.atol) &&
            theirs[k].meets(options.rtol, options.atol))
            report.columns[k].result.warnings.emplace_back(
                "the system is ill-conditioned for this tolerance: this solution and Eigen's both meet it, "
                "yet they differ by more than 1e-4; a smaller --rtol may give more digits");
    }
}

void check_solutions(const Communicator& comm, const SolveRequest& request, const Inputs& inputs,
                     SolveReport& report) {
    if (inputs.b_is_made_up)
        report.columns[0].error = reference::relative_difference(
            comm, inputs.x[0], own_x_true(inputs.x.partition, inputs.x.parts()));
    for (int k = 0; inputs.reference && k < inputs.x.count; ++k) {
        const double difference = reference::relative_difference(comm, inputs.x[k], (*inputs.reference)[k]);
        report.columns[k].reference_difference = {difference, difference <= request.reference_tol};
        if (!report.columns[k].reference_difference->passed)
            report.columns[k].worst_rows = find_worst_rows(comm, inputs.x, *inputs.reference, k);
    }
    if (request.validate) validate(comm, request.options, inputs, report);
}

// Starting a GPU takes as long as reading a large file, whose system will probably want one. So a lone rank
// does both at once. If it fails, the choice of device finds that out again.
std::future<void> start_gpu_meanwhile(const Context& context, const SolveRequest& request) {
    constexpr std::uintmax_t large_file = 100'000'000;
    std::error_code unknown;
    if (context.share || context.comm.size() > 1 || request.options.device != DeviceKind::automatic ||
        std::filesystem::file_size(request.matrix.file, unknown) < large_file || unknown)
        return {};
    return std::async(std::launch::async, [] { Device::gpu(0); });
}

}  // namespace

std::vector<FileArgument> files_of(SolveRequest& request) {
    std::vector<FileArgument> files{{&request.matrix.file, "the matrix"},
                                    {&request.rhs, "the right-hand side", false, io::Role::rhs},
                                    {&request.x0, "the initial guess", false, io::Role::guess},
                                    {&request.fields, "the fields", false, io::Role::rhs},
                                    {&request.coordinates, "the coordinates", false, io::Role::rhs},
                                    {&request.reference, "the reference", false, io::Role::solution},
                                    {&request.output, "the solution", true},
                                    {&request.report, "the report", true},
                                    {&request.checkpoint, "the checkpoint", true}};
    std::erase_if(files, [](const FileArgument& file) { return file.name->empty(); });
    return files;
}

SolveReport solve(const Context& context, const SolveRequest& request) {
    const Communicator& comm = context.comm;
    check_outputs(comm, request);
    check_options(request.options);
    // A scheduler's warning may come at any stage, and must not kill a job that can resume.
    std::optional<SignalTrap> trap;
    if (!request.checkpoint.empty()) trap.emplace();
    // A missing GPU should not cost the time to read a large file first.
    std::optional<ChosenDevice> chosen;
    if (request.options.device == DeviceKind::gpu &&
        !Gathering::plan(comm, context.share, request.options, 0, 0))
        chosen = device_in(context, request.options, {});

    SolveReport report;
    const Stopwatch reading;
    const std::future<void> gpu_start = start_gpu_meanwhile(context, request);
    Inputs inputs = read_inputs(context, request, threads_in(context));
    report.rows = inputs.A.partition.total();
    report.entries = comm.sum<GlobalIndex>(inputs.A.entries());
    report.note = inputs.note;
    report.is_complex = inputs.A.is_complex;
    report.seconds.read = reading.seconds();
    if (gpu_start.valid()) gpu_start.wait();

    const GlobalIndex parts = inputs.A.parts();
    const GlobalIndex rows = parts * inputs.A.rows(), entries = parts * parts * inputs.A.entries();
    if (const auto gathering =
            chosen ? std::nullopt : Gathering::plan(comm, context.share, request.options, rows, entries)) {
        solve_on_leaders(context, request, *gathering, inputs, trap, report);
    } else {
        if (!chosen)
            chosen = device_in(context, request.options,
                               {parts * report.rows, gpu_bytes_wanted(rows, entries, request.options)});
        solve_all(context, request, *chosen, inputs, trap, report);
        describe_placement(context, chosen->device, report);
    }

    const Stopwatch checking;
    check_solutions(comm, request, inputs, report);
    report.seconds.check = checking.seconds();

    const Stopwatch writing;
    if (!request.output.empty()) io::write_contents(comm, request.output, {.x = std::move(inputs.x)});
    report.seconds.write += writing.seconds();
    if (!request.report.empty())
        io::write_text(comm, request.report, comm.is_root() ? to_json(request, report) : "");
    return report;
}

double make_reference(const Context& context, const SolveRequest& request) {
    const Communicator& comm = context.comm;
    check_reference_output(comm, request);
    SolveRequest system = request;
    system.reference = system.x0 = "";
    system.validate = true;
    const Inputs inputs = read_inputs(context, system, threads_in(context));
    require_only_solutions_in(comm, request.reference, inputs.b);

    reference::DirectSolution direct = reference::solve_directly(comm, inputs.solved_matrix(), inputs.b);
    if (!direct.x) throw input_error("Eigen's SparseLU gives no reference: {}", direct.why_none);
    double worst = 0;
    for (const reference::Residual& residual :
         reference::residuals(comm, inputs.solved_matrix(), inputs.b, *direct.x)) {
        if (!residual.meets(request.options.rtol, request.options.atol))
            throw input_error(
                "Eigen's SparseLU gives no reference: its relative residual, {:.2e}, misses --rtol",
                residual.relative);
        worst = std::max(worst, residual.relative);
    }
    io::write_contents(comm, request.reference, {.x = std::move(direct.x)});
    return worst;
}

int execute(const Context& context, const SolveRequest& request) {
    const SolveReport report = solve(context, request);
    print_summary(context, request, report);
    return report.worst().succeeded() ? exit_success : exit_not_solved;
}

}  // namespace krylith::cli
