#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>

namespace krylith {

// Holds an NCCL communicator, and aborts it when an operation fails or takes too long. That needs a thread,
// because the one that queued the operation may by then be stuck in any CUDA call.
class NcclWatchdog : public std::enable_shared_from_this<NcclWatchdog> {
public:
    NcclWatchdog(int gpu, double limit_seconds) : gpu_(gpu), limit_seconds_(limit_seconds) {}

    // Takes over the communicator, even after give_up(): a slow start may yet return one.
    void guard(void* ranks);
    // An operation is about to be queued, and will set this flag when it is done.
    void expect(const volatile char* done) { done_ = done; }
    // The flag of the last operation, or null once it is set. From then on the GPU's memory is left alone.
    const volatile char* unfinished();

    // Returns call(communicator), or 0 without calling it after a failure.
    template <class Call>
    int use(const Call& call) {
        const std::scoped_lock lock(in_use_);
        return has_failed() ? 0 : call(ranks_);
    }

    // Returns once the communicator is aborted. The first reason is kept.
    void give_up(const std::string& why);
    bool has_failed() const { return failed_; }
    const std::string& failure() const { return failure_; }

    static std::string no_answer(double limit_seconds);

private:
    void run();
    void fail(const std::string& why);

    int gpu_;
    double limit_seconds_;
    void* ranks_ = nullptr;
    std::atomic<const volatile char*> done_ = nullptr;
    std::timed_mutex in_use_;
    std::atomic<bool> failed_ = false;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::string failure_;
    bool running_ = false;
};

}  // namespace krylith
