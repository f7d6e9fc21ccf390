#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace krylith {

struct GpuInfo {
    int ordinal = 0;
    std::string name, architecture, uuid;
    int major = 0, minor = 0;
    double clock_hz = 0, memory_clock_hz = 0;
    int bus_bits = 0;
    double peak_bytes_per_second = 0, peak_double_flops = 0;
    int multiprocessors = 0, cores = 0;
    std::size_t memory_bytes = 0, l2_bytes = 0;
    std::size_t shared_bytes_per_block = 0, shared_bytes_per_multiprocessor = 0;
    int registers_per_block = 0, registers_per_multiprocessor = 0;
    int warp_size = 0;
    int threads_per_block = 0, threads_per_multiprocessor = 0, blocks_per_multiprocessor = 0;
    std::array<int, 3> block_limits{}, grid_limits{};
};

// The GPUs that this process can use. If there are none, `why_none` says why.
struct GpuSurvey {
    std::vector<GpuInfo> gpus;
    std::string why_none;
    bool has_unusable_gpu = false;  // as when the driver is too old for this build
};
// Unless `in_full`, it gives only their names and identities, since asking for the clocks is slow.
GpuSurvey survey_gpus(bool in_full = true);

struct KernelOccupancy {
    std::string name;
    int block_threads = 0, registers = 0, blocks_per_multiprocessor = 0;
    std::size_t shared_bytes = 0;
    double occupancy = 0;  // of the multiprocessor's threads, from 0 to 1
};
std::vector<KernelOccupancy> kernel_occupancy(int gpu_ordinal);

struct CpuInfo {
    std::string name;
    int cores = 0;             // physical, in the whole node
    int hardware_threads = 0;  // in the whole node
    double clock_hz = 0;
    std::vector<std::string> vector_features;
    double peak_double_flops = 0;  // all cores, two vector units each
};
CpuInfo describe_cpu();

}  // namespace krylith
