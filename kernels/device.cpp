#include "kernels/device.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>

#include "kernels/callers_gpu.hpp"
#include "kernels/cpu/memory.hpp"
#include "kernels/cpu/threads.hpp"
#include "kernels/cuda/context.hpp"
#include "kernels/huge_pages.hpp"
#include "kernels/types.hpp"

namespace krylith {
namespace {

#ifdef __SANITIZE_ADDRESS__
bool suits_pool(std::size_t) { return false; }  // the sanitizer guards only what malloc gave
#else
bool suits_pool(std::size_t bytes) { return bytes >= 2 * huge_page_bytes; }
#endif

void* allocate_on_heap(std::size_t bytes) {
    constexpr std::size_t cache_line = 64;
    void* pointer = nullptr;
    return posix_memalign(&pointer, cache_line, bytes) == 0 ? pointer : nullptr;
}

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

Device Device::cpu(int threads) {
    Device device;
    device.state_->threads = threads;
    return device;
}

Device Device::gpu([[maybe_unused]] int ordinal, int threads) {
    Device device = cpu(threads);
    if constexpr (built_with_cuda)
        device.state_->context = starting([&] { return std::make_shared<cuda::Context>(ordinal); });
    else
        throw DeviceError("this build of Krylith has no GPU support");
    return device;
}

int Device::current_gpu() {
    // On a thread that has chosen none, the runtime may still name the last one that Krylith used.
    if constexpr (built_with_cuda) return CallersGpu().is_chosen() ? starting(cuda::Context::current_gpu) : 0;
    throw DeviceError("this build of Krylith has no GPU support");
}

void* Device::allocate(std::size_t bytes, Memory memory) const {
    const std::size_t counted = memory == Memory::pinned ? 0 : bytes;
    void* pointer = nullptr;
    if (state_->in_use + counted <= state_->limit)
        pointer = is_gpu()            ? context().allocate(bytes, memory)
                  : suits_pool(bytes) ? state_->pages.allocate(bytes)
                                      : allocate_on_heap(bytes);
    if (pointer == nullptr)
        throw DeviceError(std::string(is_gpu() && memory != Memory::pinned ? "GPU" : "host") +
                          " memory ran out: " + mebibytes(bytes) + " more were needed, with " +
                          mebibytes(state_->in_use) + " in use; use more ranks or a smaller restart");
    state_->in_use += counted;
    state_->peak = std::max(state_->peak, state_->in_use);
    if (state_->poison) {
        set_bytes(pointer, 0xff, bytes);
        wait();
    }
    return pointer;
}

void Device::release(void* pointer, std::size_t bytes, Memory memory) const noexcept {
    if (memory != Memory::pinned) state_->in_use -= bytes;
    if (is_gpu())
        context().release(pointer, memory);
    else if (suits_pool(bytes))
        state_->pages.release(pointer, bytes);
    else
        std::free(pointer);
    // A fresh page is placed near the thread that first touches it, which matters more on several sockets.
    if (threads() > 1) give_back_spare();
}

std::size_t Device::bytes_available() const {
    const std::size_t allowed = state_->limit - std::min(state_->limit, state_->in_use);
    return std::min(allowed, is_gpu() ? context().bytes_available()
                                      : cpu::bytes_available() + state_->pages.spare_bytes());
}

void Device::copy(void* to, const void* from, std::size_t bytes) const {
    if (bytes == 0) return;
    count_work(2.0 * bytes, 0);
    if (is_gpu()) return context().copy(to, from, bytes);
    constexpr std::size_t piece = 256;
    cpu::in_parts(*this, static_cast<Index>(divide_up(bytes, piece)), [&](int, Index begin, Index end) {
        const std::size_t first = begin * piece, last = std::min(bytes, end * piece);
        std::memcpy(static_cast<char*>(to) + first, static_cast<const char*>(from) + first, last - first);
    });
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

std::size_t Device::bytes_across_bus() {
    if constexpr (built_with_cuda) return cuda::Context::bytes_across_bus();
    return 0;
}

Marker::Marker(const Device& device, bool timed) : device_(device), timed_(timed) {
    if (device.is_gpu()) event_ = cuda::Context::create_event(timed);
}

void Marker::place() {
    if (device_.is_gpu())
        device_.context().record(event_.get());
    else if (timed_)
        time_ = std::chrono::steady_clock::now();
}

double Marker::seconds_since(const Marker& earlier) const {
    if (device_.is_gpu()) return cuda::Context::seconds_between(earlier.event_.get(), event_.get());
    return std::chrono::duration<double>(time_ - earlier.time_).count();
}

void Marker::wait() const {
    if (device_.is_gpu()) device_.context().wait_for(event_.get());
}

}  // namespace krylith
