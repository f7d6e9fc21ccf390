#include "solver/precond/direct/job_pool.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "solver/stages.hpp"

namespace krylith {
namespace {

struct JobEnded {};

}  // namespace

void JobPool::add(double urgency, std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    waiting_.emplace(urgency, std::move(job));
    changed_.notify_one();
}

void JobPool::run(int threads) {
#pragma omp parallel num_threads(std::max(threads, 1)) if (threads > 1)
    work();
    if (failure_) std::rethrow_exception(failure_);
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

int threads_for_pass(double entries, int threads) {
    constexpr double entries_for_a_thread = 5e4;
    return std::max(1, static_cast<int>(std::min<double>(threads, entries / entries_for_a_thread)));
}

void share_range(Index count, int threads, const std::function<void(Index, Index, const JobPool&)>& job) {
    JobPool pool;
    for (std::int64_t k = 0; k < threads; ++k)
        pool.add(0, [&, k] { job(count * k / threads, count * (k + 1) / threads, pool); });
    pool.run(threads);
}

}  // namespace krylith
