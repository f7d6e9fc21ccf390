#include "kernels/device.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>
#include <utility>

#include "kernels/callers_gpu.hpp"
#include "kernels/cpu/host_allocator.hpp"
#include "kernels/cpu/threads.hpp"
#include "kernels/cuda/context.hpp"
#include "kernels/cuda/process_state.hpp"
#include "kernels/types.hpp"
#include "kernels/work_meter.hpp"

namespace krylith {
namespace {

// A GPU that does not start has been given no work.
template <class Start>
auto starting(const Start& start) {
    try {
        return start();
    } catch (const DeviceFault& fault) {
        throw DeviceError(fault.what());
    }
}

std::string mebibytes(std::size_t bytes) {
    return std::to_string(divide_up(bytes, std::size_t{1} << 20)) + " MiB";
}

}  // namespace

struct Device::State {
    std::shared_ptr<cuda::Context> context;
    std::shared_ptr<Allocator> allocator;
    std::size_t in_use = 0;
    std::size_t peak = 0;
};

Device::Device(int threads, std::shared_ptr<cuda::Context> context, std::shared_ptr<Allocator> allocator)
    : state_(std::make_shared<State>(State{std::move(context), std::move(allocator)})),
      context_(state_->context.get()),
      threads_(threads) {}

Device Device::cpu(int threads) { return {threads, nullptr, std::make_shared<cpu::HostAllocator>(threads)}; }

Device Device::gpu([[maybe_unused]] int ordinal, [[maybe_unused]] int threads) {
    if constexpr (built_with_cuda) {
        const auto context = starting([&] { return std::make_shared<cuda::Context>(ordinal); });
        return {threads, context, context};
    }
    throw DeviceError("this build of Krylith has no GPU support");
}

int Device::current_gpu() {
    // On a thread that has chosen none, the runtime may still name the last one that Krylith used.
    if constexpr (built_with_cuda) return CallersGpu().is_chosen() ? starting(cuda::Context::current_gpu) : 0;
    throw DeviceError("this build of Krylith has no GPU support");
}

Device Device::with_allocator(std::shared_ptr<Allocator> allocator) const {
    Device other(threads_, state_->context, std::move(allocator));
    other.reproducible_ = reproducible_;
    return other;
}

Allocator& Device::allocator() const { return *state_->allocator; }

std::shared_ptr<void> Device::allocate(std::size_t bytes, Memory memory) const {
    const std::size_t counted = memory == Memory::pinned ? 0 : bytes;
    void* pointer = allocator().allocate(bytes, memory);
    if (pointer == nullptr)
        throw DeviceError(std::string(is_gpu() && memory != Memory::pinned ? "GPU" : "host") +
                          " memory ran out: " + mebibytes(bytes) + " more were needed, with " +
                          mebibytes(state_->in_use) + " in use; use more ranks or a smaller restart");
    state_->in_use += counted;
    state_->peak = std::max(state_->peak, state_->in_use);
    return {pointer, [state = state_, bytes, counted, memory](void* block) {
                state->in_use -= counted;
                state->allocator->release(block, bytes, memory);
            }};
}

std::size_t Device::bytes_in_use() const { return state_->in_use; }

std::size_t Device::peak_bytes() const { return state_->peak; }

void Device::reset_peak() const { state_->peak = state_->in_use; }

void Device::copy(void* to, const void* from, std::size_t bytes) const {
    if (bytes == 0) return;
    count_work(*this, 2.0 * bytes, 0);
    if (is_gpu()) return context().copy(to, from, bytes, threads_);
    constexpr std::size_t piece = 256;
    cpu::in_parts(*this, static_cast<Index>(divide_up(bytes, piece)), [&](int, Index begin, Index end) {
        const std::size_t first = begin * piece, last = std::min(bytes, end * piece);
        std::memcpy(static_cast<char*>(to) + first, static_cast<const char*>(from) + first, last - first);
    });
}

std::shared_ptr<void> Device::pin(void* memory, std::size_t bytes) const {
    return is_gpu() ? context().pin(memory, bytes) : nullptr;
}

void Device::release_spare_gpu_memory() {
    if constexpr (built_with_cuda) cuda::release_spare_memory();
}

void Device::set_bytes(void* to, int byte, std::size_t bytes) const {
    if (bytes == 0) return;
    if (is_gpu())
        context().set_bytes(to, byte, bytes);
    else
        std::memset(to, byte, bytes);
}

void Device::wait() const {
    if (is_gpu()) context().wait();
}

void* Device::stream() const { return is_gpu() ? context().stream() : nullptr; }

void Device::make_current() const {
    if (is_gpu()) context().make_current();
}

bool Device::holds(const void* pointer) const { return is_gpu() && context().holds(pointer); }

void Device::follow(void* stream) const {
    if (is_gpu()) context().order(static_cast<CUstream_st*>(stream), context().stream());
}

void Device::lead(void* stream) const {
    if (is_gpu()) context().order(context().stream(), static_cast<CUstream_st*>(stream));
}

Marker::Marker(const Device& device, bool timed) : device_(device), timed_(timed) {
    if (device.is_gpu()) event_ = cuda::Context::create_event(timed);
}

void Marker::place() {
    if (device_.is_gpu())
        device_.context().record(event_.get());
    else if (timed_)
        nanoseconds_ = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double Marker::seconds_since(const Marker& earlier) const {
    if (device_.is_gpu()) return cuda::Context::seconds_between(earlier.event_.get(), event_.get());
    return static_cast<double>(nanoseconds_ - earlier.nanoseconds_) / 1e9;
}

void Marker::wait() const {
    if (device_.is_gpu()) device_.context().wait_for(event_.get());
}

}  // namespace krylith
