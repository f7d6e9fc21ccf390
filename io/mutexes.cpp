#include "io/mutexes.hpp"

#include <memory>

#include <pthread.h>

namespace krylith::io {
namespace {

std::recursive_mutex hdf5_library;
std::mutex records;

void before_fork() {
    hdf5_library.lock();
    records.lock();
}

void in_parent() {
    records.unlock();
    hdf5_library.unlock();
}

void in_child() {
    records.unlock();
    std::construct_at(&hdf5_library);  // Only its owner can unlock it, and the child's thread has another id.
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

std::recursive_mutex& hdf5_mutex() { return hdf5_library; }
std::mutex& records_mutex() { return records; }

}  // namespace krylith::io
