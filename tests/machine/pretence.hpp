#pragma once

#include <atomic>
#include <cstddef>
#include <optional>

namespace krylith::test {

// How this rank's machine is to seem. The linker sends Krylith's calls to CUDA through functions that read
// it.
struct Pretence {
    int allocations_before_failure = -1;  // one fails, on the host or the GPU; -1 is never, or no longer
    int calls_before_fault = -1;          // likewise, of copies and launches
    std::optional<std::size_t> free_bytes;
    char gpu_identity = 0;  // ranks that differ in this seem not to share their GPU
    bool has_slow_copies = false;

    // A second GPU, which is really the first.
    bool has_two_gpus = false;
    int current_gpu = 0;
    bool has_used_gpu_0 = false;
};
inline Pretence pretence;
inline std::atomic<int> slow_copies_waiting = 0;

// Counts down, and is true once.
inline bool is_due(int& count) { return count >= 0 && count-- == 0; }

// What this MPI says when it is not made to claim CUDA support.
bool mpi_was_built_for_cuda();

}  // namespace krylith::test
