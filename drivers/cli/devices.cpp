#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "drivers/cli/common.hpp"
#include "drivers/cli/json.hpp"
#include "solver/comm/transport.hpp"
#include "solver/errors.hpp"
#include "solver/option_table.hpp"

namespace krylith::cli {
namespace {

void print_cpu(std::ostream& out, const CpuInfo& cpu) {
    print_row(out, "CPU", cpu.name);
    print_row(out, "  cores",
              fmt::format("{}, with {}, at {:.2f} GHz", cpu.cores,
                          counted(cpu.hardware_threads, "hardware thread"), cpu.clock_hz / 1e9));
    print_row(out, "  vector features", fmt::format("{}", fmt::join(cpu.vector_features, " ")));
    print_row(out, "  peak", fmt::format("{:.0f} GFLOP/s in double precision", cpu.peak_double_flops / 1e9));
}

void print_gpu(std::ostream& out, const GpuInfo& gpu, std::span<const KernelOccupancy> kernels) {
    print_row(out, fmt::format("GPU {}", gpu.ordinal), gpu.name);
    print_row(out, "  architecture",
              fmt::format("{}, compute capability {}.{}", gpu.architecture, gpu.major, gpu.minor));
    print_row(out, "  multiprocessors",
              fmt::format("{}, with {} cores in all, at {:.0f} MHz", gpu.multiprocessors, gpu.cores,
                          gpu.clock_hz / 1e6));
    print_row(out, "  memory",
              fmt::format("{} on a {}-bit bus at {:.0f} MHz", readable_bytes(gpu.memory_bytes), gpu.bus_bits,
                          gpu.memory_clock_hz / 1e6));
    print_row(out, "  peak",
              fmt::format("{:.0f} GB/s bandwidth, {:.0f} GFLOP/s in double precision",
                          gpu.peak_bytes_per_second / 1e9, gpu.peak_double_flops / 1e9));
    print_row(out, "  L2 cache", fmt::format("{} KiB", gpu.l2_bytes >> 10));
    print_row(out, "  shared memory",
              fmt::format("{} KiB a block, {} KiB a multiprocessor", gpu.shared_bytes_per_block >> 10,
                          gpu.shared_bytes_per_multiprocessor >> 10));
    print_row(out, "  registers",
              fmt::format("{} a block, {} a multiprocessor", gpu.registers_per_block,
                          gpu.registers_per_multiprocessor));
    print_row(out, "  threads",
              fmt::format("{} a warp, {} a block, {} a multiprocessor", gpu.warp_size, gpu.threads_per_block,
                          gpu.threads_per_multiprocessor));
    print_row(out, "  blocks",
              fmt::format("up to {}, {} a multiprocessor", fmt::join(gpu.block_limits, " x "),
                          gpu.blocks_per_multiprocessor));
    print_row(out, "  grid", fmt::format("up to {}", fmt::join(gpu.grid_limits, " x ")));
    for (const KernelOccupancy& kernel : kernels)
        print_row(out, &kernel == kernels.data() ? "  occupancy" : "",
                  fmt::format("{:3.0f}% {}: {} blocks of {} threads, {} registers, {} bytes shared",
                              100 * kernel.occupancy, kernel.name, kernel.blocks_per_multiprocessor,
                              kernel.block_threads, kernel.registers, kernel.shared_bytes));
}

void print(std::ostream& out, const Hardware& hardware) {
    print_cpu(out, hardware.cpu);
    if (hardware.survey.gpus.empty()) print_row(out, "GPU", "no GPU found: " + hardware.survey.why_none);
    for (std::size_t g = 0; g < hardware.survey.gpus.size(); ++g)
        print_gpu(out, hardware.survey.gpus[g], hardware.kernels[g]);
    print_row(out, "MPI",
              fmt::format("{}, {}CUDA-aware", counted(std::ssize(hardware.places), "rank"),
                          hardware.cuda_aware_mpi ? "" : "not "));
    for (std::size_t rank = 0; rank < hardware.places.size(); ++rank) {
        const RankPlace& place = hardware.places[rank];
        std::string gpu = place.gpu < 0 ? "no GPU" : fmt::format("GPU {}", place.gpu);
        if (place.gpu >= 0 && place.ranks_on_gpu > 1)
            gpu += fmt::format(", shared by {} ranks", place.ranks_on_gpu);
        print_row(out, fmt::format("  rank {}", rank),
                  fmt::format("{}, {}, {}", place.node, counted(hardware.threads[rank], "thread"), gpu));
    }
    for (const auto& [name, verdict, detail] : hardware.transports)
        print_row(out, "transport " + name,
                  detail.empty() ? verdict : fmt::format("{}: {}", verdict, detail));
}

TransportCheck check(const Communicator& comm, const Device& device, Transport transport,
                     bool ranks_share_gpu) {
    const char* name = name_of(transport);
    if (comm.size() == 1) return {name, "unavailable", "one rank exchanges nothing; run this under mpirun"};
    if (!device.is_gpu() && transport != Transport::mpi)
        return {name, "unavailable", "not every rank has a GPU"};
    if (const std::string why = device.is_gpu() ? why_unavailable(comm, transport) : ""; !why.empty())
        return {name, "unavailable", why};
    if (device.is_gpu() && transport == Transport::mpi && comm.any(mpi_may_use_ucx_without_cuda()))
        return {name, "unavailable", "UCX is loaded without CUDA support, so a trial might crash"};
    try {
        comm.collectively([&] { try_exchange(connect(comm, device, transport), device); });
        return {name, "works", device.is_gpu() ? "" : "between host arrays"};
    } catch (const Error& error) {
        if (transport == Transport::nccl && ranks_share_gpu)
            return {name, "unavailable", "ranks share a GPU"};
        return {name, "failed", error.what()};
    } catch (const DeviceFault& fault) {
        return {name, "failed", fault.what()};
    }
}

std::vector<TransportCheck> check_transports(const Communicator& comm, std::span<const RankPlace> places) {
    const bool gpus = std::ranges::all_of(places, [](const RankPlace& place) { return place.gpu >= 0; });
    const bool shared =
        std::ranges::any_of(places, [](const RankPlace& place) { return place.ranks_on_gpu > 1; });
    const Device device = choose_device(comm, gpus ? DeviceKind::gpu : DeviceKind::cpu, 0);
    std::vector<TransportCheck> checks;
    for (const Transport transport : {Transport::staged, Transport::mpi, Transport::nccl})
        checks.push_back(check(comm, device, transport, shared));
    return checks;
}

}  // namespace

int execute(const Context& context, const DevicesRequest& request) {
    const Communicator& comm = context.comm;
    Hardware hardware{.cuda_aware_mpi = mpi_is_cuda_aware(),
                      .places = place_ranks(comm),
                      .threads = comm.all_gather(threads_for_rank(comm))};
    if (request.check) hardware.transports = check_transports(comm, hardware.places);
    const int status = std::ranges::count(hardware.transports, "failed", &TransportCheck::verdict) > 0
                           ? exit_machine_failed
                           : exit_success;
    if (!comm.is_root()) return status;
    hardware.cpu = describe_cpu();
    hardware.survey = survey_gpus();
    for (const GpuInfo& gpu : hardware.survey.gpus) {
        hardware.kernels.emplace_back();
        try {
            hardware.kernels.back() = kernel_occupancy(gpu.ordinal);
        } catch (const DeviceError& error) {  // It is still worth describing.
            context.err << fmt::format("warning: GPU {}: {}\n", gpu.ordinal, error.what());
        }
    }
    if (request.json)
        context.out << to_json(hardware);
    else
        print(context.out, hardware);
    return status;
}

}  // namespace krylith::cli
