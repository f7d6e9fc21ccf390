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
    int gpu = -1;          // the ordinal as that rank sees it, or -1 if it sees none
    int ranks_on_gpu = 0;  // this one included
};
// For every rank, on every rank.
std::vector<RankPlace> place_ranks(const Communicator& comm);

// The automatic choice: whether every rank has a GPU and a system of `rows` gains by it.
bool would_use_gpu(const Communicator& comm, GlobalIndex rows);

// The option, or what it comes to where the number of ranks may not decide.
DeviceKind device_kind(const Communicator& comm, const Options& options, GlobalIndex rows);

// Asking for a GPU where there is none is a machine error.
Device choose_device(const Communicator& comm, DeviceKind kind, GlobalIndex rows);

}  // namespace krylith
