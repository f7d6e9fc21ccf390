#include "solver/precond/direct/job_pool.hpp"

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <utility>

#include "kernels/cpu/tasks.hpp"
#include "solver/stages.hpp"

namespace krylith {
namespace {

struct JobEnded {};

// A thread that comes too late finds no part left, so it does not touch the work, which may be gone.
class SharedParts {
public:
    SharedParts(int parts, const std::function<void(int)>& work) : parts_(parts), work_(work) {}

    void help() {
        std::unique_lock lock(mutex_);
        while (taken_ < parts_ && !failure_) {
            const int part = taken_++;
            lock.unlock();
            std::exception_ptr thrown;
            try {
                work_(part);
            } catch (...) {
                thrown = std::current_exception();
            }
            lock.lock();
            if (!failure_) failure_ = thrown;
            ++done_;
        }
        changed_.notify_one();
    }
    void finish() {
        help();
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return done_ == taken_; });
        if (failure_) std::rethrow_exception(failure_);
    }

private:
    int parts_, taken_ = 0, done_ = 0;
    const std::function<void(int)>& work_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::exception_ptr failure_;
};

}  // namespace

void JobPool::add(double urgency, std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    waiting_.emplace(urgency, std::move(job));
    changed_.notify_one();
}

void JobPool::run() {
    is_in_run_ = true;
#pragma omp parallel num_threads(threads_) if (threads_ > 1)
    work();
    is_in_run_ = over_ = false;
    waiting_.clear();
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void JobPool::share(int parts, const std::function<void(int)>& work) {
    const int useful = std::min(parts, threads_);
    if (!is_in_run_ || useful == 1)
        return cpu::run_tasks(useful == 1 ? 1 : threads_, parts, [&](int part, int) { work(part); });
    const auto shared = std::make_shared<SharedParts>(parts, work);
    for (int k = 1; k < useful; ++k)
        add(std::numeric_limits<double>::infinity(), [shared] { shared->help(); });
    shared->finish();
}

void JobPool::checkpoint(double entries) const {
    if (over_.load(std::memory_order_relaxed)) throw JobEnded();
    interruption_point(entries);
}

void JobPool::work() {
    std::unique_lock lock(mutex_);
    while (!over_ && (running_ > 0 || !waiting_.empty())) {
        if (waiting_.empty()) changed_.wait_for(lock, std::chrono::milliseconds(10));
        do_one(lock);
    }
    changed_.notify_all();
}

// With no job to take, it listens for an interruption.
void JobPool::do_one(std::unique_lock<std::mutex>& lock) {
    constexpr double entries_in_a_wait = 1e6;
    auto job = waiting_.empty() ? decltype(waiting_)::node_type() : waiting_.extract(waiting_.begin());
    const int taken = job ? 1 : 0;
    running_ += taken;
    lock.unlock();
    std::exception_ptr thrown;
    try {
        checkpoint(job ? 0 : entries_in_a_wait);
        if (job) job.mapped()();
    } catch (const JobEnded&) {  // NOLINT(bugprone-empty-catch): the pool knows why
    } catch (...) {
        thrown = std::current_exception();
    }
    job = {};
    lock.lock();
    running_ -= taken;
    if (!thrown || failure_) return;
    failure_ = thrown;
    cancel();
}

int JobPool::parts_for(double entries) const {
    constexpr double entries_for_a_thread = 1e5;
    return static_cast<int>(std::clamp<double>(entries / entries_for_a_thread, 1, threads_));
}

}  // namespace krylith
