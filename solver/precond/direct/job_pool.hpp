#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>

#include "kernels/types.hpp"

namespace krylith {

// Jobs for a team of threads. Unlike OpenMP's tasks they may throw, and the calling thread goes on listening
// for an interruption while it waits for the others.
class JobPool {
public:
    explicit JobPool(int threads = 1) : threads_(threads) {}

    int threads() const { return threads_; }
    // As many parts as are worth waking threads for, in a pass over so many entries.
    int parts_for(double entries) const;

    // Jobs may add jobs. The most urgent starts first.
    void add(double urgency, std::function<void()> job);
    // Returns when no job is left. The first exception ends all jobs, and is thrown from here.
    void run();
    // Ends all jobs, with no exception from `run`.
    void cancel() { over_ = true; }
    // A job's interruption point, at which it also ends if the pool has.
    void checkpoint(double entries) const;

    // Does all parts before it returns, with any threads that are free. A job may call it too.
    void share(int parts, const std::function<void(int part)>& work);
    // The same, for equal parts of [0, count).
    void share_range(Index count, int parts, const std::function<void(Index first, Index last)>& work) {
        const auto cut = [&](std::int64_t part) { return static_cast<Index>(count * part / parts); };
        share(parts, [&](int part) { work(cut(part), cut(part + 1)); });
    }

private:
    void work();
    void do_one(std::unique_lock<std::mutex>& lock);

    int threads_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::multimap<double, std::function<void()>, std::greater<>> waiting_;
    int running_ = 0;
    bool is_in_run_ = false;
    std::atomic<bool> over_ = false;
    std::exception_ptr failure_;
};

}  // namespace krylith
