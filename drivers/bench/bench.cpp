#include "drivers/bench/bench.hpp"

#include <algorithm>
#include <filesystem>
#include <limits>

#include "drivers/bench/benchmarks.hpp"
#include "drivers/problems/known_solution.hpp"
#include "drivers/problems/problems.hpp"
#include "io/files.hpp"
#include "io/output_file.hpp"
#include "kernels/hardware.hpp"
#include "solver/comm/placement.hpp"
#include "solver/comm/transport.hpp"
#include "solver/errors.hpp"
#include "solver/matrix/complex_rows.hpp"
#include "solver/matrix/structure.hpp"
#include "solver/option_table.hpp"

namespace krylith::bench {
namespace {

std::vector<const Benchmark*> chosen_benchmarks(const Request& request) {
    for (const auto* names : {&request.names, &request.skip})
        for (const std::string& name : *names)
            if (std::ranges::count(benchmarks(), name, &Benchmark::name) == 0)
                throw input_error("there is no benchmark named '{}'; see bench --list", name);
    const auto named = [](const std::vector<std::string>& names, std::string_view name) {
        // "matvec" stands for "matvec-cusparse" too.
        return std::ranges::count(names, name) + std::ranges::count(names, name.substr(0, name.find('-'))) >
               0;
    };
    std::vector<const Benchmark*> chosen;
    for (const Benchmark& benchmark : benchmarks())
        if ((request.names.empty() || named(request.names, benchmark.name)) &&
            !named(request.skip, benchmark.name))
            chosen.push_back(&benchmark);
    if (chosen.empty()) throw input_error("--skip leaves no benchmark to run");
    return chosen;
}

std::vector<std::string> chosen_problems(const Request& request, const Device& device) {
    std::vector<std::string> named = request.problems;
    if (named.empty() && request.matrices.empty())
        named.emplace_back(device.is_gpu() ? "diffusive:256" : "diffusive:64");
    if (request.sizes.empty()) return named;
    std::vector<std::string> swept;
    for (const std::string& problem : named)
        for (const int size : request.sizes)
            swept.push_back(fmt::format("{}:{}", problem.substr(0, problem.find(':')), size));
    return swept;
}

// With the first of the file's right-hand sides, or else one as `solve` makes it.
System system_in_file(const Communicator& comm, const std::string& name, int threads) {
    System system = io::read_system(comm, name, {.threads = threads});
    require_square(name, system.A);
    if (is_complex(system)) make_complex(system);
    if (!system.b) system.b = product_with_x_true(system.A, threads);
    system.b->count = 1;
    system.b->values.resize(system.b->length());
    return system;
}

std::string csv_field(const std::string& text) {
    if (text.find_first_of(",\"\r\n") == text.npos) return text;
    std::string field = "\"";
    for (const char c : text) field.append(c == '"' ? 2 : 1, c);
    return field + '"';
}

std::string describe_hardware(const Communicator& comm, const Device& device) {
    const std::string ranks = fmt::format("{} rank{}", comm.size(), comm.size() > 1 ? "s" : "");
    if (!device.is_gpu()) {
        const CpuInfo cpu = describe_cpu();
        return fmt::format("{}, {} of {} threads; the node's theoretical peak is {:.0f} GFLOP/s", cpu.name,
                           ranks, device.threads(), cpu.peak_double_flops / 1e9);
    }
    const RankPlace place = place_ranks(comm)[comm.rank()];
    const GpuInfo gpu = survey_gpus().gpus[place.gpu];
    return fmt::format("{}, {}; its theoretical peaks are {:.0f} GB/s and {:.0f} GFLOP/s{}", gpu.name, ranks,
                       gpu.peak_bytes_per_second / 1e9, gpu.peak_double_flops / 1e9,
                       comm.any(place.ranks_on_gpu > 1)
                           ? "\nRanks share a GPU, so these times say nothing about scaling."
                           : "");
}

class Table {
public:
    Table(const Setting& setting, std::ostream& out) : setting_(setting), out_(out) {
        print(describe_hardware(setting.comm, setting.device));
        copy_ = *benchmarks().front().measure(setting);
        print(fmt::format("{:<16} {:<15} {:>11} {:>8} {:>9} {:>8}", "name", "problem", "ms", "GB/s",
                          "GFLOP/s", "ceiling"));
    }

    void add(const Benchmark& benchmark, const std::string& problem, const System* system) {
        const Setting setting{setting_.comm, setting_.device, setting_.request, system};
        const auto found = &benchmark == &benchmarks().front() ? copy_
                           : benchmark.cases                   ? benchmark.measure_case(setting, problem)
                                                               : benchmark.measure(setting);
        if (!found) {
            print(fmt::format("{:<16} {:<15} {:>11}", benchmark.name, problem, "skipped"));
            return record("");
        }
        const double bandwidth = found->work.bytes / found->seconds,
                     flops = found->work.flops / found->seconds;
        // The two ceilings are their own measure; all else is bound by bandwidth.
        const double share = benchmark.needs_problem ? bandwidth / (copy_.work.bytes / copy_.seconds) : 1;
        const bool counted = bandwidth > 0;  // the public interface does not tell its work
        std::string row = fmt::format(
            "{:<16} {:<15} {:>11.3f} {:27}", benchmark.name, problem, 1e3 * found->seconds,
            counted ? fmt::format("{:>8.1f} {:>9.1f} {:>7.0f}%", bandwidth / 1e9, flops / 1e9, 100 * share)
                    : "");
        std::string fields = fmt::format(
            "{},{},{},{},{:.6g},{}", benchmark.name, csv_field(problem),
            setting.device.is_gpu() ? "gpu" : "cpu", setting.comm.size(), 1e3 * found->seconds,
            counted ? fmt::format("{:.6g},{:.6g},{:.4f}", bandwidth / 1e9, flops / 1e9, share) : ",,");
        if (const auto& solve = found->solve) {
            row += fmt::format("  set-up {:.1f} ms, {} iterations of {}, residual {:.2e}, {}",
                               1e3 * solve->setup_seconds, solve->iterations, solve->preconditioner,
                               solve->relative_residual,
                               counted ? readable_bytes(found->peak_bytes) : found->note);
            fields += fmt::format(",{:.6g},{:.6g},{},{:.6e},{},{},{},{:.6e},{:.6g}\n",
                                  1e3 * solve->setup_seconds, 1e3 * solve->solve_seconds, solve->iterations,
                                  solve->relative_residual, name_of(solve->status), solve->preconditioner,
                                  counted ? std::to_string(found->peak_bytes) : "", solve->backward_error,
                                  solve->fill);
        } else {
            row += found->note.empty() ? "" : "  " + found->note;
            fields += ",,,,,,,,,\n";
        }
        print(row);
        record(fields);
    }

private:
    void print(const std::string& line) { out_ << line << '\n' << std::flush; }

    // An earlier file stays until there is a row to replace it.
    void record(std::string_view fields) {
        if (!csv_ && setting_.comm.is_root() && !setting_.request.csv.empty()) {
            csv_.emplace(Communicator(), setting_.request.csv);
            csv_->write(
                "name,problem,device,ranks,ms,gb_per_s,gflop_per_s,share_of_ceiling,setup_ms,solve_ms,"
                "iterations,relative_residual,status,preconditioner,peak_bytes,backward_error,fill\n");
            csv_->commit();
        }
        if (csv_) {
            csv_->write(fields);
            csv_->sync();
        }
        setting_.comm.agree();
    }

    Setting setting_;
    std::ostream& out_;
    Measurement copy_;
    std::optional<io::OutputFile> csv_;  // on the root; kept open, since it may be a pipe
};

}  // namespace

void run(const Communicator& comm, const Request& request, std::ostream& out) {
    const auto chosen = chosen_benchmarks(request);
    if (request.list) {
        for (const Benchmark* benchmark : chosen)
            out << fmt::format("{:<16} {}\n", benchmark->name, benchmark->description);
        return;
    }
    check_options(request.options);
    for (const std::string& name : request.matrices)
        if (std::error_code absent;
            comm.any(std::filesystem::equivalent(io::path_of(name), request.csv, absent)))
            throw input_error("--csv {} would overwrite a matrix", request.csv);
    if (!request.csv.empty()) io::require_writable_path(comm, request.csv);
    const auto [device, why_no_gpu] =
        choose_device(comm, request.options, {std::numeric_limits<GlobalIndex>::max()});
    if (!why_no_gpu.empty()) out << why_no_gpu << "\n";
    const std::vector<std::string> problems = chosen_problems(request, device);
    std::ranges::for_each(problems, check_problem);
    const Communicator connected = connect(comm, device, request.options.transport);
    Table table({connected, device, request}, out);
    for (const Benchmark* benchmark : chosen)
        if (!benchmark->needs_problem)
            for (const std::string& name :
                 benchmark->cases ? benchmark->cases(device) : std::vector<std::string>{""})
                table.add(*benchmark, name, nullptr);
    if (std::ranges::none_of(chosen, &Benchmark::needs_problem)) return;
    const auto run_on = [&](const std::string& name, System system) {
        split_between_blocks(comm, system, request.options.block_size);
        for (const Benchmark* benchmark : chosen)
            if (benchmark->needs_problem) table.add(*benchmark, name, &system);
    };
    for (const std::string& name : problems) run_on(name, generate_problem(comm, name, device.threads()));
    for (const std::string& name : request.matrices)
        run_on(name, system_in_file(comm, name, device.threads()));
}

}  // namespace krylith::bench
