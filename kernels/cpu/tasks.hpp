#pragma once

#include <algorithm>
#include <atomic>
#include <exception>

#include <omp.h>

namespace krylith::cpu {

// Calls work(task, thread) for each task, in rising order as threads come free. The first exception ends the
// handing out, and is thrown here.
template <class Work>
void run_tasks(int threads, int tasks, const Work& work) {
    if (threads == 1 || tasks <= 1) {
        for (int task = 0; task < tasks; ++task) work(task, 0);
        return;
    }
    std::exception_ptr failure;
    std::atomic<bool> has_failed = false;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int task = 0; task < tasks; ++task) {
        try {
            if (!has_failed) work(task, omp_get_thread_num());
        } catch (...) {
            if (!has_failed.exchange(true)) failure = std::current_exception();
        }
    }
    if (failure) std::rethrow_exception(failure);
}

}  // namespace krylith::cpu
