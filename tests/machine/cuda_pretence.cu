#include <chrono>
#include <cstdint>
#include <thread>

#include <cuda_runtime.h>

#include "tests/machine/pretence.hpp"

using krylith::test::is_due;
using krylith::test::pretence;
using krylith::test::slow_copies_waiting;

// In two steps, since CUDA's headers rename some functions.
#define JOINED(prefix, name) prefix##name
#define REAL(name) JOINED(__real_, name)
#define WRAP(name, ...)                             \
    extern "C" cudaError_t REAL(name)(__VA_ARGS__); \
    extern "C" cudaError_t JOINED(__wrap_, name)(__VA_ARGS__)

namespace {

int real_ordinal(int ordinal) { return pretence.has_two_gpus ? 0 : ordinal; }

void hold_up_copy(void*) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    --slow_copies_waiting;
}

}  // namespace

WRAP(cudaMalloc, void** pointer, size_t bytes) {
    return is_due(pretence.allocations_before_failure) ? cudaErrorMemoryAllocation
                                                       : REAL(cudaMalloc)(pointer, bytes);
}

WRAP(cudaMallocHost, void** pointer, size_t bytes) {
    return is_due(pretence.allocations_before_failure) ? cudaErrorMemoryAllocation
                                                       : REAL(cudaMallocHost)(pointer, bytes);
}

WRAP(cudaMallocFromPoolAsync, void** pointer, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
    return is_due(pretence.allocations_before_failure)
               ? cudaErrorMemoryAllocation
               : REAL(cudaMallocFromPoolAsync)(pointer, bytes, pool, stream);
}

WRAP(cudaMemGetInfo, size_t* free, size_t* total) {
    const cudaError_t status = REAL(cudaMemGetInfo)(free, total);
    *free = pretence.free_bytes.value_or(*free);
    return status;
}

// What the pool holds would count as free too.
WRAP(cudaMemPoolGetAttribute, cudaMemPool_t pool, cudaMemPoolAttr which, void* value) {
    const cudaError_t status = REAL(cudaMemPoolGetAttribute)(pool, which, value);
    if (pretence.free_bytes) *static_cast<std::uint64_t*>(value) = 0;
    return status;
}

WRAP(cudaMemcpyAsync, void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
    if (pretence.has_slow_copies) {
        ++slow_copies_waiting;
        cudaLaunchHostFunc(stream, hold_up_copy, nullptr);
    }
    return is_due(pretence.calls_before_fault) ? cudaErrorLaunchFailure
                                               : REAL(cudaMemcpyAsync)(to, from, bytes, kind, stream);
}

// Every launch is followed by this.
WRAP(cudaGetLastError, void) {
    return is_due(pretence.calls_before_fault) ? cudaErrorLaunchFailure : REAL(cudaGetLastError)();
}

WRAP(cudaGetDeviceCount, int* count) {
    const cudaError_t status = REAL(cudaGetDeviceCount)(count);
    if (pretence.has_two_gpus) *count = 2;
    return status;
}

WRAP(cudaGetDevice, int* ordinal) {
    const cudaError_t status = REAL(cudaGetDevice)(ordinal);
    if (pretence.has_two_gpus) *ordinal = pretence.current_gpu;
    return status;
}

WRAP(cudaSetDevice, int ordinal) {
    if (pretence.has_two_gpus && ordinal == 0) pretence.has_used_gpu_0 = true;
    return REAL(cudaSetDevice)(real_ordinal(ordinal));
}

WRAP(cudaDeviceGetAttribute, int* value, cudaDeviceAttr which, int ordinal) {
    return REAL(cudaDeviceGetAttribute)(value, which, real_ordinal(ordinal));
}

WRAP(cudaGetDeviceProperties, cudaDeviceProp* card, int ordinal) {
    const cudaError_t status = REAL(cudaGetDeviceProperties)(card, real_ordinal(ordinal));
    card->uuid.bytes[0] ^= pretence.gpu_identity;
    card->uuid.bytes[1] ^= ordinal;
    return status;
}

WRAP(cudaMemPoolCreate, cudaMemPool_t* pool, const cudaMemPoolProps* wanted) {
    cudaMemPoolProps properties = *wanted;
    properties.location.id = real_ordinal(properties.location.id);
    return REAL(cudaMemPoolCreate)(pool, &properties);
}
