#pragma once

#include <memory>
#include <mutex>
#include <vector>

struct CUmemPoolHandle_st;

namespace krylith::cuda {

struct StagingBuffer {
    std::byte* memory;               // pinned
    std::shared_ptr<void> last_use;  // an event
};

// What all solvers on one GPU share, since making it takes as long as a solve. It is never destroyed: CUDA
// may have ended first.
struct ProcessState {
    // Of the current GPU. After cudaDeviceReset it is a new one.
    static ProcessState& current(int ordinal);

    // Makes the buffers on first use. False if they cannot be had.
    bool has_staging(int buffers, std::size_t bytes_each);

    CUmemPoolHandle_st* pool = nullptr;
    std::mutex staging_mutex;
    std::vector<StagingBuffer> staging;
};

// Returns to the driver what no solver is using, on every GPU.
void release_spare_memory();

}  // namespace krylith::cuda
