#pragma once

#include <mutex>

// The locks on what the threads of a process share in using files. A fork waits for both, so that the child
// finds them free, and what they guard whole.
namespace krylith::io {

// Taken through hdf5::LibraryLock.
std::recursive_mutex& hdf5_mutex();
// For the process's records of files and folders. Take no other lock while holding it.
std::mutex& records_mutex();

}  // namespace krylith::io
