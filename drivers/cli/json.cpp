#include "drivers/cli/json.hpp"

#include <algorithm>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "solver/option_table.hpp"

namespace krylith::cli {
namespace {

using Json = nlohmann::ordered_json;

Json document() { return {{"krylith_format", 1}, {"version", KRYLITH_VERSION}}; }

// File names need not be UTF-8, which JSON must be.
std::string text_of(const Json& json) {
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <class T>
Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json();
}

Json options_in_force(Settings options, int block_size) {
    options.backward_tol = backward_tolerance(options);
    options.block_size = block_size;
    Json json;
    for (const OptionSpec& spec : option_table()) {
        if (spec.is_library_only) continue;
        std::string key = spec.name;
        std::ranges::replace(key, '-', '_');
        Json& slot = json[key];
        std::visit(
            [&]<class T>(const T& value) {
                if constexpr (!std::is_same_v<T, std::monostate>) slot = value;
            },
            spec.get(options));
    }
    return json;
}

void add_outcome(Json& json, const Outcome& outcome) {
    const Result& result = outcome.result;
    json["status"] = name_of(result.status);
    json["explanation"] = result.explanation;
    json["warnings"] = result.warnings;
    json["iterations"] = result.iterations;
    json["relative_residual"] = result.relative_residual;
    json["backward_error"] = result.backward_error;
    json["error_estimate"] = or_null(result.error_estimate);
    json["preconditioner"] = result.preconditioner;
    json["choice"] = result.choice;
    json["fill"] = result.fill;
    if (!result.levels.empty()) {
        for (const LevelSize& level : result.levels)
            json["levels"].push_back({{"rows", level.rows}, {"entries", level.entries}});
        json["operator_complexity"] = result.operator_complexity();
    }
    json["partition"] = result.partition;
    json["imbalance"] = result.imbalance;
    json["halo"] = result.halo;
    if (outcome.error) json["relative_error"] = *outcome.error;
    if (const auto& check = outcome.eigen_residual)
        json["validation"] = {{"passed", check->passed},
                              {"relative_residual", check->value},
                              {"difference", or_null(outcome.direct_difference)}};
    if (const auto& check = outcome.reference_difference)
        json["reference"] = {{"passed", check->passed}, {"difference", check->value}};
    for (const RowDifference& row : outcome.worst_rows) {
        Json& one = json["reference"]["worst_rows"].emplace_back(Json{{"row", row.row},
                                                                      {"column", row.column},
                                                                      {"value", row.value.re},
                                                                      {"reference", row.reference.re}});
        if (row.value.im != 0 || row.reference.im != 0)
            one["imaginary"] = {{"value", row.value.im}, {"reference", row.reference.im}};
    }
    json["history"] = result.history;
}

Json range_json(const Range& range) { return {{"min", range.least}, {"max", range.most}}; }

Json gpu_json(const GpuInfo& gpu, std::span<const KernelOccupancy> kernels) {
    Json json;
    json["ordinal"] = gpu.ordinal;
    json["name"] = gpu.name;
    json["uuid"] = gpu.uuid;
    json["architecture"] = gpu.architecture;
    json["compute_capability"] = std::to_string(gpu.major) + "." + std::to_string(gpu.minor);
    json["clock_hz"] = gpu.clock_hz;
    json["memory_clock_hz"] = gpu.memory_clock_hz;
    json["bus_bits"] = gpu.bus_bits;
    json["peak_bytes_per_second"] = gpu.peak_bytes_per_second;
    json["peak_double_flops"] = gpu.peak_double_flops;
    json["multiprocessors"] = gpu.multiprocessors;
    json["cores"] = gpu.cores;
    json["memory_bytes"] = gpu.memory_bytes;
    json["l2_bytes"] = gpu.l2_bytes;
    json["shared_bytes_per_block"] = gpu.shared_bytes_per_block;
    json["shared_bytes_per_multiprocessor"] = gpu.shared_bytes_per_multiprocessor;
    json["registers_per_block"] = gpu.registers_per_block;
    json["registers_per_multiprocessor"] = gpu.registers_per_multiprocessor;
    json["warp_size"] = gpu.warp_size;
    json["threads_per_block"] = gpu.threads_per_block;
    json["threads_per_multiprocessor"] = gpu.threads_per_multiprocessor;
    json["blocks_per_multiprocessor"] = gpu.blocks_per_multiprocessor;
    json["block_limits"] = gpu.block_limits;
    json["grid_limits"] = gpu.grid_limits;
    json["kernels"] = Json::array();
    for (const KernelOccupancy& kernel : kernels)
        json["kernels"].push_back({{"name", kernel.name},
                                   {"occupancy", kernel.occupancy},
                                   {"block_threads", kernel.block_threads},
                                   {"blocks_per_multiprocessor", kernel.blocks_per_multiprocessor},
                                   {"registers", kernel.registers},
                                   {"shared_bytes", kernel.shared_bytes}});
    return json;
}

Json fields_json(const std::vector<Field>& fields) {
    Json list = Json::array();
    for (const Field& field : fields) {
        Json& one = list.emplace_back(
            Json{{"rows", field.rows}, {"first_row", field.first_row + 1}, {"kind", field.kind}});
        if (!field.method.empty()) one["method"] = field.method;
    }
    return list;
}

}  // namespace

std::string to_json(const SolveRequest& request, const SolveReport& report) {
    Json json = document();
    json["matrix"] = request.matrix.name();
    json["rows"] = report.rows;
    json["entries"] = report.entries;
    json["complex"] = report.is_complex;
    json["block_size"] = report.block_size;
    json["ranks"] = report.ranks;
    json["threads"] = report.threads;
    json["device"] = report.gpu ? "gpu" : "cpu";
    json["gpu"] = or_null(report.gpu);
    json["solving_ranks"] = report.gathered_onto.value_or(report.ranks);
    json["ranks_share_gpu"] = report.ranks_share_gpu;
    json["transport"] = report.transport;
    json["peak_device_bytes"] = report.peak_device_bytes;
    json["resumed_from_iteration"] = report.resumed_from_iteration;
    if (const std::optional<Inertia>& inertia = report.inertia)
        json["inertia"] = {inertia->positive, inertia->negative, inertia->zero};
    json["fields"] = fields_json(report.fields);
    if (report.independent_rows > 0) json["independent_block_rows"] = report.independent_rows;
    json["method"] = name_of(report.method);
    json["options"] = options_in_force(request.options, report.block_size);
    json["seconds"] = {{"read", report.seconds.read},
                       {"setup", report.seconds.setup},
                       {"solve", report.seconds.solve},
                       {"check", report.seconds.check},
                       {"write", report.seconds.write}};
    decltype(Spending::seconds) mean{};
    for (const Spending& rank : report.spending) {
        Json& mine = json["per_rank"].emplace_back();
        for (std::size_t phase = 0; phase < phase_names.size(); ++phase) {
            mine["seconds"][phase_names[phase]] = rank.seconds[phase];
            mean[phase] += rank.seconds[phase] / report.ranks;
        }
        mine["halo_exchanges"] = rank.exchanges;
        mine["messages"] = rank.messages;
        mine["bytes"] = rank.bytes;
        mine["reductions"] = rank.reductions;
    }
    for (std::size_t phase = 0; phase < phase_names.size(); ++phase)
        json["phases"][phase_names[phase]] = mean[phase];
    add_outcome(json, report.worst());
    if (!report.why_no_direct_solve.empty())
        json["validation"]["why_no_difference"] = report.why_no_direct_solve;
    if (!request.reference.empty()) json["reference"]["tolerance"] = request.reference_tol;
    for (const Outcome& column : report.columns) add_outcome(json["columns"].emplace_back(), column);
    return text_of(json);
}

std::string to_json(const Inspection& inspection) {
    const MatrixFacts& facts = inspection.facts;
    Json json = document();
    json["matrix"] = inspection.name;
    json["rows"] = facts.rows;
    json["columns"] = facts.columns;
    json["entries"] = facts.entries;
    json["complex"] = facts.is_complex;
    json["stored_zeros"] = facts.stored_zeros;
    json["row_lengths"] = {{"min", facts.shortest_row}, {"max", facts.longest_row}};
    json["empty_rows"] = facts.empty_rows;
    json["empty_columns"] = facts.empty_columns;
    json["magnitudes"] = range_json(facts.magnitudes);
    json["row_maxima"] = range_json(facts.row_maxima);
    json["column_maxima"] = range_json(facts.column_maxima);
    json["right_hand_sides"] = inspection.right_hand_sides;
    if (const auto& square = facts.square) {
        json["structural_symmetry"] = square->structural_symmetry;
        json["numerical_symmetry"] = square->numerical_symmetry;
        json["zero_diagonals"] = square->zero_diagonals;
        json["block_size"] = square->block_size;
        json["solve_bytes"] = static_cast<std::int64_t>(square->solve_bytes);
    }
    if (const auto& forecast = inspection.forecast) {
        json["structurally_singular"] = !forecast->deficiency.empty();
        json["deficiency"] = forecast->deficiency;
        json["fields"] = fields_json(forecast->fields);
        if (forecast->independent_rows > 0) json["independent_block_rows"] = forecast->independent_rows;
        json["auto"] = {{"device", inspection.device},
                        {"method", name_of(forecast->method)},
                        {"preconditioner", forecast->preconditioner},
                        {"matching", forecast->needs_matching},
                        {"reason", forecast->reason}};
    }
    json["seconds"]["read"] = inspection.read_seconds;
    return text_of(json);
}

std::string to_json(const Hardware& hardware) {
    Json json = document();
    const CpuInfo& cpu = hardware.cpu;
    json["cpu"] = {{"name", cpu.name},
                   {"cores", cpu.cores},
                   {"hardware_threads", cpu.hardware_threads},
                   {"clock_hz", cpu.clock_hz},
                   {"vector_features", cpu.vector_features},
                   {"peak_double_flops", cpu.peak_double_flops}};
    json["gpus"] = Json::array();
    for (std::size_t g = 0; g < hardware.survey.gpus.size(); ++g)
        json["gpus"].push_back(gpu_json(hardware.survey.gpus[g], hardware.kernels[g]));
    if (hardware.survey.gpus.empty()) json["why_no_gpu"] = hardware.survey.why_none;
    json["cuda_aware_mpi"] = hardware.cuda_aware_mpi;
    for (const auto& [name, verdict, detail] : hardware.transports)
        json["transports"][name] = {{"verdict", verdict}, {"detail", detail}};
    for (std::size_t rank = 0; rank < hardware.places.size(); ++rank) {
        const RankPlace& place = hardware.places[rank];
        json["ranks"].push_back({{"rank", rank},
                                 {"node", place.node},
                                 {"rank_in_node", place.rank_in_node},
                                 {"threads", hardware.threads[rank]},
                                 {"gpu", place.gpu < 0 ? Json() : Json(place.gpu)},
                                 {"ranks_on_gpu", place.ranks_on_gpu}});
    }
    return text_of(json);
}

}  // namespace krylith::cli
