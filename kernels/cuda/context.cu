#include <algorithm>
#include <bit>
#include <cstdint>

#include <cusparse.h>

#include "kernels/cuda/check.cuh"
#include "kernels/cuda/context.hpp"
#include "kernels/cuda/process_state.hpp"

namespace krylith::cuda {
namespace {

std::shared_ptr<void> device_block(std::size_t bytes) {
    void* pointer = nullptr;
    check(cudaMalloc(&pointer, bytes), "allocate its workspace");
    return {pointer, cudaFree};
}

// False when memory has run out.
bool allocated(cudaError_t status) {
    if (status != cudaErrorMemoryAllocation) {
        check(status, "allocate memory");
        return true;
    }
    cudaGetLastError();
    return false;
}

__global__ void probe_kernel() {}

// Every kernel is built for the same GPUs, so one speaks for all.
void require_code_for(int ordinal) {
    cudaFuncAttributes unused{};
    const cudaError_t status = cudaFuncGetAttributes(&unused, probe_kernel);
    if (status == cudaSuccess || status == cudaErrorMemoryAllocation) return check(status, "load a kernel");
    cudaGetLastError();
    int major = 0, minor = 0;
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, ordinal);
    cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, ordinal);
    throw DeviceError(std::string("the GPU cannot run this build of Krylith (") + cudaGetErrorString(status) +
                      "); build it with CUDAARCHS=" + std::to_string(10 * major + minor));
}

bool is_finished(cudaError_t status) {
    if (status != cudaErrorNotReady) check(status, "finish its work");
    return status == cudaSuccess;
}

}  // namespace

Context::Context(int ordinal) : ordinal_(ordinal) {
    make_current();
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, ordinal), "start");
    check(cudaDeviceGetAttribute(&most_shared_bytes_, cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal),
          "start");
    require_code_for(ordinal);

    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
    stream_.reset(stream, cudaStreamDestroy);

    process_ = &ProcessState::current(ordinal);
    scratch_ = device_block(scratch_bytes);
    finished_blocks_ = device_block(sizeof(unsigned));
    set_bytes(finished_blocks_.get(), 0, sizeof(unsigned));
    void* mailbox = nullptr;
    check(cudaMallocHost(&mailbox, mailbox_bytes), "pin host memory");
    mailbox_.reset(mailbox, cudaFreeHost);
    handover_ = create_event();
}

int Context::current_gpu() {
    int ordinal = 0;
    check(cudaGetDevice(&ordinal), "start");
    return ordinal;
}

void Context::try_to_make_current(int ordinal) noexcept {
    if (cudaSetDevice(ordinal) != cudaSuccess) cudaGetLastError();
}

void Context::make_current() const { check(cudaSetDevice(ordinal_), "start"); }

bool Context::holds(const void* pointer) const {
    cudaPointerAttributes found{};
    check(cudaPointerGetAttributes(&found, pointer), "tell where an array is");
    return found.type == cudaMemoryTypeManaged ||
           (found.type == cudaMemoryTypeDevice && found.device == ordinal_);
}

void Context::order(cudaStream_t first, cudaStream_t second) const {
    const auto event = static_cast<cudaEvent_t>(handover_.get());
    check(cudaEventRecord(event, first), "use the caller's stream");
    check(cudaStreamWaitEvent(second, event), "use the caller's stream");
}

cusparseContext* Context::cusparse() {
    if (!cusparse_) {
        cusparseHandle_t handle = nullptr;
        if (cusparseCreate(&handle) != CUSPARSE_STATUS_SUCCESS) throw DeviceError("cuSPARSE failed to start");
        cusparse_.reset(handle, cusparseDestroy);
        cusparseSetStream(handle, stream());
    }
    return cusparse_.get();
}

void Context::allow_shared_bytes(const void* kernel) const {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "describe a kernel");
    const int bytes = most_shared_bytes_ - static_cast<int>(attributes.sharedSizeBytes);
    if (attributes.maxDynamicSharedSizeBytes < bytes)
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
              "give a kernel its shared memory");
}

int Context::resident_blocks(const void* kernel, int block_threads) {
    int& blocks = resident_blocks_[kernel];
    if (blocks == 0) {
        check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, block_threads, 0),
              "load a kernel");
        blocks *= multiprocessors_;
    }
    return blocks;
}

void* Context::allocate(std::size_t bytes, Memory memory) {
    void* pointer = nullptr;
    if (memory == Memory::pooled)
        return allocated(cudaMallocFromPoolAsync(&pointer, bytes, process_->pool, stream())) ? pointer
                                                                                             : nullptr;
    if (memory == Memory::shareable) return allocated(cudaMalloc(&pointer, bytes)) ? pointer : nullptr;

    const std::size_t rounded = std::bit_ceil(bytes);
    const auto spare = std::find_if(pinned_.begin(), pinned_.end(), [&](const PinnedBlock& block) {
        return !block.in_use && block.bytes == rounded;
    });
    if (spare != pinned_.end()) {
        wait();  // queued work may still use it for its last owner
        spare->in_use = true;
        return spare->memory.get();
    }
    if (!allocated(cudaMallocHost(&pointer, rounded))) return nullptr;
    pinned_.push_back({{pointer, cudaFreeHost}, rounded, true});
    return pointer;
}

void Context::release(void* pointer, std::size_t, Memory memory) noexcept {
    if (memory == Memory::pooled) cudaFreeAsync(pointer, stream());
    if (memory == Memory::shareable) cudaFree(pointer);
    if (memory == Memory::pinned)
        for (PinnedBlock& block : pinned_)
            if (block.memory.get() == pointer) block.in_use = false;
}

std::size_t Context::bytes_available() const {
    std::size_t free = 0, total = 0;
    std::uint64_t reserved = 0, used = 0;
    check(cudaMemGetInfo(&free, &total), "report its memory");
    check(cudaMemPoolGetAttribute(process_->pool, cudaMemPoolAttrReservedMemCurrent, &reserved),
          "report its pool");
    check(cudaMemPoolGetAttribute(process_->pool, cudaMemPoolAttrUsedMemCurrent, &used), "report its pool");
    return free + reserved - used;
}

void Context::copy(void* to, const void* from, std::size_t bytes) const {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copy memory");
}

void Context::set_bytes(void* to, int byte, std::size_t bytes) const {
    check(cudaMemsetAsync(to, byte, bytes, stream()), "clear memory");
}

void Context::wait() const {
    if (!watch) return check(cudaStreamSynchronize(stream()), "finish its work");
    while (!is_finished(cudaStreamQuery(stream()))) watch();
    watch();
}

std::shared_ptr<void> Context::create_event(bool timed) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, timed ? cudaEventDefault : cudaEventDisableTiming),
          "create an event");
    return std::shared_ptr<CUevent_st>(event, cudaEventDestroy);
}

void Context::record(void* event) const {
    check(cudaEventRecord(static_cast<cudaEvent_t>(event), stream()), "record an event");
}

void Context::wait_for(void* event) const {
    if (!watch) return check(cudaEventSynchronize(static_cast<cudaEvent_t>(event)), "finish its work");
    while (!is_finished(cudaEventQuery(static_cast<cudaEvent_t>(event)))) watch();
    watch();
}

double Context::seconds_between(void* earlier, void* later) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, static_cast<cudaEvent_t>(earlier),
                               static_cast<cudaEvent_t>(later)),
          "time its work");
    return 1e-3 * milliseconds;
}

}  // namespace krylith::cuda
