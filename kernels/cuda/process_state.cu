#include <cstdint>
#include <map>

#include "kernels/callers_gpu.hpp"
#include "kernels/cuda/check.cuh"
#include "kernels/cuda/context.hpp"
#include "kernels/cuda/process_state.hpp"

namespace krylith::cuda {
namespace {

struct KnownGpu {
    std::uint64_t context = 0;
    ProcessState* state = nullptr;
};
std::mutex known_mutex;
std::map<int, KnownGpu> known_gpus;

}  // namespace

ProcessState& ProcessState::current(int ordinal) {
    const std::scoped_lock lock(known_mutex);
    KnownGpu& known = known_gpus[ordinal];
    if (known.state != nullptr && known.context == id_of_current_context()) return *known.state;

    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = ordinal;
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
    std::uint64_t keep_everything = UINT64_MAX;
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything),
          "set up its pool");
    known = {id_of_current_context(), new ProcessState{pool}};
    return *known.state;
}

bool ProcessState::has_staging(int buffers, std::size_t bytes_each) {
    if (!staging.empty()) return true;
    std::byte* memory = nullptr;
    if (cudaMallocHost(&memory, buffers * bytes_each) != cudaSuccess) return cudaGetLastError(), false;
    for (int k = 0; k < buffers; ++k) staging.push_back({memory + k * bytes_each, Context::create_event()});
    return true;
}

void release_spare_memory() {
    const CallersGpu callers;
    const std::scoped_lock lock(known_mutex);
    for (const auto& [ordinal, known] : known_gpus) {
        check(cudaSetDevice(ordinal), "start");
        if (known.state == nullptr || known.context != id_of_current_context()) continue;
        check(cudaDeviceSynchronize(), "finish its work");  // arrays are freed in the order of their streams
        check(cudaMemPoolTrimTo(known.state->pool, 0), "give back its memory");
    }
}

}  // namespace krylith::cuda
