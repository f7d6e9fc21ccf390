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
    // Jobs may add jobs. The most urgent starts first.
    void add(double urgency, std::function<void()> job);
    // Returns when no job is left. The first exception ends all jobs, and is thrown from here.
    void run(int threads);
    // Ends all jobs, with no exception from `run`.
    void cancel() { over_ = true; }
    // A job's interruption point, at which it also ends if the pool has.
    void checkpoint(double entries) const;

private:
    void work();
    void do_one(std::unique_lock<std::mutex>& lock);

    std::mutex mutex_;
    std::condition_variable changed_;
    std::multimap<double, std::function<void()>, std::greater<>> waiting_;
    int running_ = 0;
    std::atomic<bool> over_ = false;
    std::exception_ptr failure_;
};

// As many of the threads as are worth waking for a pass over so many entries.
int threads_for_pass(double entries, int threads);

// Cuts [0, count) into one range for each thread.
void share_range(Index count, int threads, const std::function<void(Index, Index, const JobPool&)>& job);

}  // namespace krylith
