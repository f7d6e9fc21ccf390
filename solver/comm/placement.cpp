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

struct Seat {
    std::array<char, 256> node{};
    std::array<char, 64> gpu_uuid{};
    int rank_in_node = 0;
    int gpu = -1;
};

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
        // In a forked child GCC's OpenMP would wait for the parent's threads, so there one does all the
        // parts.
        [[maybe_unused]] static const int once =
            pthread_atfork(nullptr, nullptr, [] { omp_set_max_active_levels(0); });
    }
    return threads;
}

int gpu_for_rank(int rank_in_node, int visible_gpus) {
    return visible_gpus > 0 ? rank_in_node % visible_gpus : -1;
}

std::vector<RankPlace> place_ranks(const Communicator& comm) {
    const std::vector<GpuInfo> gpus = survey_gpus().gpus;
    Seat mine{.rank_in_node = comm.node().rank()};
    gethostname(mine.node.data(), mine.node.size() - 1);
    mine.gpu = gpu_for_rank(mine.rank_in_node, static_cast<int>(gpus.size()));
    // Ordinals say nothing across ranks, each of which may have its own CUDA_VISIBLE_DEVICES.
    if (mine.gpu >= 0) gpus[mine.gpu].uuid.copy(mine.gpu_uuid.data(), mine.gpu_uuid.size() - 1);

    const std::vector<Seat> seats = comm.all_gather(mine);
    std::vector<RankPlace> places;
    for (const Seat& seat : seats) {
        const auto sharing = seat.gpu < 0 ? 0 : std::ranges::count(seats, seat.gpu_uuid, &Seat::gpu_uuid);
        places.push_back({seat.node.data(), seat.rank_in_node, seat.gpu, static_cast<int>(sharing)});
    }
    return places;
}

bool would_use_gpu(const Communicator& comm, GlobalIndex rows) {
    return rows >= gpu_crossover_rows * comm.size() && !comm.any(survey_gpus().gpus.empty());
}

NodeShare share_of_node(const Communicator& everyone) {
    return {threads_for_rank(everyone), place_ranks(everyone)[everyone.rank()]};
}

DeviceKind device_kind(const Communicator& comm, const Options& options, GlobalIndex rows) {
    if (!options.reproducible || options.device != DeviceKind::automatic) return options.device;
    return rows >= gpu_crossover_rows && !comm.any(survey_gpus().gpus.empty()) ? DeviceKind::gpu
                                                                               : DeviceKind::cpu;
}

Device choose_device(const Communicator& comm, DeviceKind kind, GlobalIndex rows) {
    return comm.collectively([&] {
        // Not share_of_node, which starts the GPU driver even for a small solve.
        return choose_device(comm, {threads_for_rank(comm), {.rank_in_node = comm.node().rank()}}, kind,
                             rows);
    });
}

Device choose_device(const Communicator& comm, const NodeShare& share, DeviceKind kind, GlobalIndex rows) {
    return comm.collectively([&] {
        const int threads = share.threads;
        if (kind == DeviceKind::cpu || (kind == DeviceKind::automatic && !would_use_gpu(comm, rows)))
            return Device::cpu(threads);
        const GpuSurvey survey = survey_gpus();
        const int gpu = gpu_for_rank(share.place.rank_in_node, static_cast<int>(survey.gpus.size()));
        if (gpu < 0)
            throw machine_error("a GPU was asked for, but rank {} has none: {}; use --device cpu or auto",
                                comm.rank(), survey.why_none);
        return Device::gpu(gpu, threads);
    });
}

}  // namespace krylith
