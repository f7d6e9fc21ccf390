#pragma once

#include <string>
#include <vector>

#include <krylith/options.hpp>

#include "kernels/device.hpp"
#include "kernels/types.hpp"
#include "solver/comm/communicator.hpp"

// Which cores and which GPU each rank works on. Functions that take a communicator are collective.
namespace krylith {

// OMP_NUM_THREADS if set; else the cores that this rank may use, shared out among the ranks that may too.
int threads_for_rank(const Communicator& comm);

// GPUs are dealt out by rank within the node; -1 if there are none.
int gpu_for_rank(int rank_in_node, int visible_gpus);

struct RankPlace {
    std::string node;
    int rank_in_node = 0;
    int gpu = -1;           // the ordinal as that rank sees it, or -1 if it sees none
    int ranks_on_gpu = 0;   // this one included
    int first_on_gpu = -1;  // the lowest of those ranks, which names the GPU for all
};
// For every rank, on every rank. Ranks keep their current GPUs, unless all are on GPU 0 and two share it.
std::vector<RankPlace> place_ranks(const Communicator& comm);

// Whether two ranks name the same GPU, each by its own ordinal.
bool ranks_share_gpu(const Communicator& comm, int gpu);

// By the options and the size alone.
bool asks_for_gpu(const Communicator& comm, const Options& options, GlobalIndex rows);

// Whether every rank has a GPU that runs this build, and a system of `rows` gains by it.
bool would_use_gpu(const Communicator& comm, GlobalIndex rows);

struct Demand {
    GlobalIndex rows = 0;  // of all ranks
    double gpu_bytes = 0;  // on this one
};

struct ChosenDevice {
    Device device;
    std::string warning;  // why `automatic` took the CPU though there is a GPU to gain by
};

// The same kind on every rank. Asking for a GPU that cannot be had is a machine error.
ChosenDevice choose_device(const Communicator& comm, const Options& options, Demand demand);
Device choose_device(const Communicator& comm, DeviceKind kind, GlobalIndex rows);

}  // namespace krylith
