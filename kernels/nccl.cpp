#include "kernels/nccl.hpp"

#include <chrono>
#include <future>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/callers_gpu.hpp"
#include "kernels/cuda/context.hpp"
#include "kernels/nccl_library.hpp"
#include "kernels/nccl_watchdog.hpp"

namespace krylith {
namespace {

constexpr std::size_t flags_in_ring = 1 << 16;  // far more than CUDA lets the host queue ahead

// For a call that waits for other ranks, and that nothing can interrupt. It runs on a thread of its own,
// which is left behind if time runs out or `watch` throws, so it must own all that it uses.
template <class Call>
std::optional<int> within_limit(int gpu, double limit_seconds, const Nccl::Watch& watch, Call call) {
    std::packaged_task<int()> task([gpu, call = std::move(call)] {
        try_to_make_current(gpu);
        return call();
    });
    std::future<int> status = task.get_future();
    std::thread(std::move(task)).detach();
    constexpr std::chrono::duration<double> tick = std::chrono::milliseconds(10);
    for (double waited = 0; status.wait_for(tick) != std::future_status::ready; waited += tick.count()) {
        if (watch) watch();
        if (waited > limit_seconds) return {};
    }
    return status.get();
}

std::string failure_to(const char* action, int status) {
    return std::string("NCCL failed to ") + action + ": " + nccl().error_string(status);
}

}  // namespace

std::string Nccl::why_absent() { return nccl().why_absent; }

Nccl::Id Nccl::new_id(double limit_seconds) {
    const auto id = std::make_shared<Id>();
    const auto status = within_limit(-1, limit_seconds, {}, [id] { return nccl().get_unique_id(id.get()); });
    if (!status) throw DeviceError(NcclWatchdog::no_answer(limit_seconds));
    if (*status != 0) throw DeviceError(failure_to("start", *status));
    return *id;
}

Nccl::Nccl(const Device& device, const Id& id, int rank, int size, double limit_seconds, const Watch& watch)
    : gpu_(ordinal_of(device)),
      limit_seconds_(limit_seconds),
      beside_(device.is_gpu() ? Device::gpu(gpu_) : device),
      done_(beside_, flags_in_ring, Memory::pinned),
      watchdog_(std::make_shared<NcclWatchdog>(gpu_, limit_seconds)) {
    try {
        const auto status = within_limit(gpu_, limit_seconds, watch, [=, watchdog = watchdog_] {
            void* ranks = nullptr;
            const int started = nccl().init_rank(&ranks, size, id, rank);
            if (started == 0) watchdog->guard(ranks);
            return started;
        });
        if (!status) give_up(NcclWatchdog::no_answer(limit_seconds));
        require_success(status.value_or(0), "start");
    } catch (...) {
        give_up("NCCL did not start");
        throw;
    }
}

Nccl::~Nccl() {
    give_up("NCCL has ended");
    const CallersGpu callers;
    try_to_make_current(gpu_);
    done_ = {};
    const Device last_owner = std::move(beside_);
}

// NCCL connects two ranks when they first talk, and then the call itself waits for the other.
template <class Call>
void Nccl::queue(const Device& device, bool connects, const char* action, const Call& call) {
    char* done = done_.data() + ++queued_ % flags_in_ring;
    *done = 0;
    watchdog_->expect(done);
    if (!connects) return require_success(watchdog_->use(call), action);
    const auto status = within_limit(gpu_, limit_seconds_, device.is_gpu() ? device.context().watch : Watch(),
                                     [call, watchdog = watchdog_] { return watchdog->use(call); });
    if (!status) give_up(NcclWatchdog::no_answer(limit_seconds_));
    require_success(status.value_or(0), action);
}

void Nccl::start(const Device& device, std::span<const Message> sends, std::span<const Message> receives) {
    bool connects = false;
    for (const Message& message : sends) connects |= sent_to_.insert(message.rank).second;
    for (const Message& message : receives) connects |= received_from_.insert(message.rank).second;
    device.lead(beside_.stream());
    const auto exchange = [stream = beside_.stream()](const auto& out, const auto& in, void* ranks) {
        int status = nccl().group_start();
        if (status != 0) return status;
        for (const auto& [rank, data, bytes] : in)
            if (status == 0) status = nccl().receive(data, bytes, NcclLibrary::of_bytes, rank, ranks, stream);
        for (const auto& [rank, data, bytes] : out)
            if (status == 0) status = nccl().send(data, bytes, NcclLibrary::of_bytes, rank, ranks, stream);
        const int ended = nccl().group_end();
        return status != 0 ? status : ended;
    };
    const char* action = "exchange a halo";
    if (connects)
        queue(device, true, action,
              std::bind_front(exchange, std::vector(sends.begin(), sends.end()),
                              std::vector(receives.begin(), receives.end())));
    else
        queue(device, false, action, std::bind_front(exchange, sends, receives));
}

void Nccl::finish(const Device& device) {
    device.follow(beside_.stream());
    mark_done();
}

void Nccl::reduce(const Device& device, std::span<double> values, bool largest) {
    queue(device, !std::exchange(has_reduced_, true), "reduce", [=, stream = device.stream()](void* ranks) {
        return nccl().all_reduce(values.data(), values.data(), values.size(), NcclLibrary::of_doubles,
                                 largest ? NcclLibrary::by_maximum : NcclLibrary::by_sum, ranks, stream);
    });
    device.lead(beside_.stream());
    mark_done();
}

// On the stream beside the solver's, where it delays nothing.
void Nccl::mark_done() { beside_.set_bytes(done_.data() + queued_ % flags_in_ring, 1, 1); }

void Nccl::require_success(int status, const char* action) {
    if (status != 0) give_up(failure_to(action, status));
    require_no_failure();
}

void Nccl::give_up(const std::string& why) { watchdog_->give_up(why); }

bool Nccl::has_failed() const { return watchdog_->has_failed(); }

void Nccl::require_no_failure() const {
    watchdog_->unfinished();  // since the program may reset the GPU as soon as its solve is over
    if (!has_failed()) return;
    watchdog_->give_up("");  // which waits for the abort, since unwinding frees GPU memory
    throw DeviceFault(watchdog_->failure());
}

void Nccl::watch_waits(const Device& device, Watch watch) {
    if (device.is_gpu()) device.context().watch = std::move(watch);
}

}  // namespace krylith
