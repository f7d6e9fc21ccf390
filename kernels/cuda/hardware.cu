#include <cstdio>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/tuned_kernels.hpp"
#include "kernels/hardware.hpp"

namespace krylith {
namespace {

// CUDA does not report these; they are the programming guide's, by compute capability.
const char* architecture_of(int major, int minor) {
    if (major == 7) return minor < 5 ? "Volta" : "Turing";
    if (major == 8) return minor == 9 ? "Ada Lovelace" : "Ampere";
    if (major == 9) return "Hopper";
    return major >= 10 && major <= 12 ? "Blackwell" : "unknown";
}

int cores_per_multiprocessor(int major, int minor) {
    return major == 7 || (major == 8 && minor == 0) ? 64 : 128;
}

int attribute(cudaDeviceAttr which, int ordinal) {
    int value = 0;
    cuda::check(cudaDeviceGetAttribute(&value, which, ordinal), "describe itself");
    return value;
}

GpuInfo describe_gpu(int ordinal, bool in_full) {
    cudaDeviceProp card{};
    cuda::check(cudaGetDeviceProperties(&card, ordinal), "describe itself");
    GpuInfo gpu;
    gpu.ordinal = ordinal;
    gpu.name = card.name;
    gpu.architecture = architecture_of(card.major, card.minor);
    for (const char byte : card.uuid.bytes) {
        char digits[3];
        std::snprintf(digits, sizeof digits, "%02x", static_cast<unsigned char>(byte));
        gpu.uuid += digits;
    }
    if (!in_full) return gpu;
    gpu.major = card.major;
    gpu.minor = card.minor;
    gpu.clock_hz = 1e3 * attribute(cudaDevAttrClockRate, ordinal);
    gpu.memory_clock_hz = 1e3 * attribute(cudaDevAttrMemoryClockRate, ordinal);
    gpu.bus_bits = card.memoryBusWidth;
    gpu.peak_bytes_per_second = 2 * gpu.memory_clock_hz * gpu.bus_bits / 8;
    gpu.multiprocessors = card.multiProcessorCount;
    gpu.cores = card.multiProcessorCount * cores_per_multiprocessor(card.major, card.minor);
    gpu.peak_double_flops =
        2 * gpu.clock_hz * gpu.cores / attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal);
    gpu.memory_bytes = card.totalGlobalMem;
    gpu.l2_bytes = card.l2CacheSize;
    gpu.shared_bytes_per_block = card.sharedMemPerBlockOptin;
    gpu.shared_bytes_per_multiprocessor = card.sharedMemPerMultiprocessor;
    gpu.registers_per_block = card.regsPerBlock;
    gpu.registers_per_multiprocessor = card.regsPerMultiprocessor;
    gpu.warp_size = card.warpSize;
    gpu.threads_per_block = card.maxThreadsPerBlock;
    gpu.threads_per_multiprocessor = card.maxThreadsPerMultiProcessor;
    gpu.blocks_per_multiprocessor = card.maxBlocksPerMultiProcessor;
    gpu.block_limits = std::to_array(card.maxThreadsDim);
    gpu.grid_limits = std::to_array(card.maxGridSize);
    return gpu;
}

}  // namespace

GpuSurvey survey_gpus(bool in_full) {
    GpuSurvey survey;
    int count = 0, driver = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    cudaGetLastError();
    cudaDriverGetVersion(&driver);
    if (status != cudaSuccess)
        survey.why_none = driver == 0 ? "no NVIDIA driver is loaded" : cudaGetErrorString(status);
    survey.has_unusable_gpu =
        driver != 0 && status != cudaSuccess && status != cudaErrorNoDevice && status != cudaErrorStubLibrary;
    for (int ordinal = 0; status == cudaSuccess && ordinal < count; ++ordinal)
        survey.gpus.push_back(describe_gpu(ordinal, in_full));
    return survey;
}

std::vector<KernelOccupancy> kernel_occupancy(int gpu_ordinal) {
    cuda::Context gpu(gpu_ordinal);
    const int thread_limit = attribute(cudaDevAttrMaxThreadsPerMultiProcessor, gpu_ordinal);
    std::vector<KernelOccupancy> rows;
    for (const auto& kernels : {cuda::product_kernels(), cuda::basis_kernels(), cuda::triangular_kernels()})
        for (const auto& [name, function] : kernels) {
            cudaFuncAttributes kernel{};
            cuda::check(cudaFuncGetAttributes(&kernel, function), "load a kernel");
            const int blocks = gpu.resident_blocks(function, cuda::block_threads) / gpu.multiprocessors();
            rows.push_back({name, cuda::block_threads, kernel.numRegs, blocks, kernel.sharedSizeBytes,
                            1.0 * blocks * cuda::block_threads / thread_limit});
        }
    return rows;
}

}  // namespace krylith
