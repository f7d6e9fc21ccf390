#include "solver/comm/placement.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "kernels/hardware.hpp"
#include "solver/comm/node_share.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

// Below this many rows a rank, starting a GPU costs more than it saves.
constexpr GlobalIndex gpu_crossover_rows = 100'000;

// Ordinals say nothing across ranks, each of which may have its own CUDA_VISIBLE_DEVICES.
using GpuId = std::array<char, 64>;

GpuId id_of(const std::vector<GpuInfo>& gpus, int ordinal) {
    GpuId id{};
    if (ordinal >= 0) gpus.at(ordinal).uuid.copy(id.data(), id.size() - 1);
    return id;
}

bool is_shared_anywhere(const Communicator& comm, const GpuId& mine) {
    const std::vector<GpuId> all = comm.all_gather(mine);
    return comm.any(mine != GpuId{} && std::ranges::count(all, mine) > 1);
}

struct Seat {
    std::array<char, 256> node{};
    GpuId gpu_id{};
    int rank_in_node = 0;
    int gpu = -1;
};

// The lowest rank's that is not empty, on every rank.
std::string first_reason(const Communicator& comm, std::string mine) {
    const int first = comm.min(mine.empty() ? comm.size() : comm.rank());
    if (first == comm.size()) return "";
    comm.broadcast(mine, first);
    return comm.size() > 1 ? fmt::format("on rank {}, {}", first, mine) : mine;
}

ChosenDevice gpu_if_it_serves(const Communicator& comm, const NodeShare& share, double bytes) {
    const RankPlace& place = share.place;
    const GpuSurvey survey = place.gpu < 0 ? survey_gpus(false) : GpuSurvey{};
    if (!comm.any(place.gpu >= 0 || survey.has_unusable_gpu)) return {Device::cpu(share.threads)};

    Device device = Device::cpu(share.threads);
    std::string why = place.gpu < 0 ? "no GPU can be used: " + survey.why_none : "";
    try {
        if (why.empty()) device = Device::gpu(place.gpu, share.threads);
    } catch (const DeviceError& error) {
        why = error.what();
    }
    // Measured once all have started, which takes memory too.
    const double needed = comm.max(bytes) * std::min(place.ranks_on_gpu, comm.size());
    if (const double free = why.empty() ? static_cast<double>(device.bytes_available()) : needed;
        needed > free)
        why = fmt::format(
            "the solve may need {} of GPU memory, but {} is free; use more GPUs, or --device gpu to try",
            readable_bytes(needed), readable_bytes(free));
    why = first_reason(comm, why);
    if (why.empty()) return {device};
    return {Device::cpu(share.threads), "the CPU was used, because " + why};
}

}  // namespace

int threads_for_rank(const Communicator& comm) {
    cpu_set_t mine{};
    sched_getaffinity(0, sizeof mine, &mine);
    int sharers = 0;
    for (cpu_set_t other : comm.node().all_gather(mine)) {
        CPU_AND(&other, &other, &mine);
        if (CPU_COUNT(&other) > 0) ++sharers;
    }
    const int threads = std::getenv("OMP_NUM_THREADS") != nullptr
                            ? omp_get_max_threads()
                            : std::max(1, omp_get_num_procs() / std::max(1, sharers));
    if (threads > 1) {
        // In a forked child GCC's OpenMP would wait for the parent's threads, so it gets just one.
        [[maybe_unused]] static const int once =
            pthread_atfork(nullptr, nullptr, [] { omp_set_max_active_levels(0); });
    }
    return threads;
}

int gpu_for_rank(int rank_in_node, int visible_gpus) {
    return visible_gpus > 0 ? rank_in_node % visible_gpus : -1;
}

std::vector<RankPlace> place_ranks(const Communicator& comm) {
    const std::vector<GpuInfo> gpus = survey_gpus(false).gpus;
    Seat mine{.rank_in_node = comm.node().rank()};
    gethostname(mine.node.data(), mine.node.size() - 1);
    mine.gpu = gpus.empty() ? -1 : Device::current_gpu();
    const bool caller_chose = comm.any(mine.gpu > 0);
    if (!caller_chose && is_shared_anywhere(comm, id_of(gpus, mine.gpu)))
        mine.gpu = gpu_for_rank(mine.rank_in_node, static_cast<int>(gpus.size()));
    mine.gpu_id = id_of(gpus, mine.gpu);

    const std::vector<Seat> seats = comm.all_gather(mine);
    std::vector<RankPlace> places;
    for (const Seat& seat : seats) {
        const auto sharing = seat.gpu < 0 ? 0 : std::ranges::count(seats, seat.gpu_id, &Seat::gpu_id);
        const auto first =
            seat.gpu < 0 ? -1 : std::ranges::find(seats, seat.gpu_id, &Seat::gpu_id) - seats.begin();
        places.push_back({seat.node.data(), seat.rank_in_node, seat.gpu, static_cast<int>(sharing),
                          static_cast<int>(first)});
    }
    return places;
}

bool ranks_share_gpu(const Communicator& comm, int gpu) {
    return is_shared_anywhere(comm, id_of(survey_gpus(false).gpus, gpu));
}

// Under `reproducible` the number of ranks may not decide.
bool asks_for_gpu(const Communicator& comm, const Options& options, GlobalIndex rows) {
    if (options.device != DeviceKind::automatic) return options.device == DeviceKind::gpu;
    return rows >= gpu_crossover_rows * (options.reproducible ? 1 : comm.size());
}

bool would_use_gpu(const Communicator& comm, GlobalIndex rows) {
    return choose_device(comm, DeviceKind::automatic, rows).is_gpu();
}

NodeShare share_of_node(const Communicator& everyone) {
    return {threads_for_rank(everyone), place_ranks(everyone)[everyone.rank()]};
}

Device choose_device(const Communicator& comm, DeviceKind kind, GlobalIndex rows) {
    Options options;
    options.device = kind;
    return choose_device(comm, options, {rows}).device;
}

ChosenDevice choose_device(const Communicator& comm, const Options& options, Demand demand) {
    return comm.collectively([&]() -> ChosenDevice {
        // share_of_node would start the GPU driver even for a small solve.
        if (!asks_for_gpu(comm, options, demand.rows)) return {Device::cpu(threads_for_rank(comm))};
        return choose_device(comm, share_of_node(comm), options, demand);
    });
}

ChosenDevice choose_device(const Communicator& comm, const NodeShare& share, const Options& options,
                           Demand demand) {
    return comm.collectively([&]() -> ChosenDevice {
        if (!asks_for_gpu(comm, options, demand.rows)) return {Device::cpu(share.threads)};
        if (options.device == DeviceKind::automatic) return gpu_if_it_serves(comm, share, demand.gpu_bytes);
        if (share.place.gpu < 0)
            throw machine_error("a GPU was asked for, but rank {} has none: {}; use --device cpu or auto",
                                comm.rank(), survey_gpus(false).why_none);
        return {Device::gpu(share.place.gpu, share.threads)};
    });
}

}  // namespace krylith
