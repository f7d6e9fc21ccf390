#include "kernels/nccl_watchdog.hpp"

#include <chrono>
#include <sstream>
#include <thread>
#include <tuple>

#include "kernels/callers_gpu.hpp"
#include "kernels/nccl_library.hpp"

namespace krylith {

using namespace std::chrono_literals;

void NcclWatchdog::guard(void* ranks) {
    const std::scoped_lock lock(mutex_);
    ranks_ = ranks;
    std::thread([self = shared_from_this()] { self->run(); }).detach();
    running_ = true;
}

void NcclWatchdog::run() {
    try_to_make_current(gpu_);
    // Time is counted in ticks, so that a job that was suspended is not taken for a stuck one.
    constexpr std::chrono::duration<double> tick = 50ms;
    std::unique_lock lock(mutex_);
    const volatile char* awaited = nullptr;
    for (double waited = 0; !changed_.wait_for(lock, tick, [&] { return has_failed(); });) {
        const volatile char* done = unfinished();
        waited = done == awaited ? waited + tick.count() : 0;
        awaited = done;
        if (done == nullptr) continue;
        int status = 0;
        nccl().get_async_error(ranks_, &status);
        if (status != 0) fail(std::string("NCCL failed in an exchange: ") + nccl().error_string(status));
        if (waited > limit_seconds_) fail(no_answer(limit_seconds_));
    }
    lock.unlock();
    {
        // A call that is under way gets a moment to return. One that does not is waiting for this abort.
        std::unique_lock between_calls(in_use_, 1s);
        nccl().abort(ranks_);  // unlike an orderly end, it waits for no other rank
        // Until that call has returned, the arrays that it was given may not be freed.
        if (!between_calls) std::ignore = between_calls.try_lock_for(5s);
    }
    lock.lock();
    running_ = false;
    changed_.notify_all();
}

const volatile char* NcclWatchdog::unfinished() {
    const volatile char* done = done_;
    if (done == nullptr || *done == 0) return done;
    done_.compare_exchange_strong(done, nullptr);
    return nullptr;
}

void NcclWatchdog::fail(const std::string& why) {
    if (has_failed()) return;
    failure_ = why;
    failed_ = true;
}

void NcclWatchdog::give_up(const std::string& why) {
    std::unique_lock lock(mutex_);
    fail(why);
    changed_.notify_all();
    // On a GPU that has failed, even the abort may be stuck.
    if (!changed_.wait_for(lock, 20s, [&] { return !running_; })) running_ = false;
}

std::string NcclWatchdog::no_answer(double limit_seconds) {
    std::ostringstream text;
    text << "NCCL gave no answer in " << limit_seconds
         << " s; use another --transport, or raise KRYLITH_NCCL_TIMEOUT if a rank is only slow";
    return text.str();
}

}  // namespace krylith
