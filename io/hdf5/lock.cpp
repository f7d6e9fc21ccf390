#include "io/hdf5/lock.hpp"

#include <chrono>
#include <thread>

#include "io/mutexes.hpp"

namespace krylith::io::hdf5 {
namespace {

// All ranks get the lock or none keeps it. Otherwise two threads with a communicator each could take it in
// one order on one rank and in the other order on the next, and wait for ever.
std::unique_lock<std::recursive_mutex> lock_together(const Communicator& comm) {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        std::unique_lock lock(hdf5_mutex(), std::defer_lock);
        comm.agree();  // so that the root does not hold it while waiting for a late rank
        if (comm.is_root()) lock.lock();
        comm.agree();
        if (!comm.any(!lock.owns_lock() && !lock.try_lock())) return lock;
    }
}

}  // namespace

LibraryLock::LibraryLock(const Communicator& comm) : lock_(lock_together(comm)) {}

}  // namespace krylith::io::hdf5
