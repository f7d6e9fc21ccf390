#pragma once

#include <mutex>

#include "io/hdf5/object.hpp"

namespace krylith::io::hdf5 {

// HDF5 is seldom built to be thread-safe, and a parallel one never is, so every use of it lies within the
// life of one of these. They nest, and keep HDF5 from printing.
class LibraryLock {
public:
    // Collective: hold it on all the ranks that will wait for each other while it is held.
    explicit LibraryLock(const Communicator& comm = {});

private:
    std::unique_lock<std::recursive_mutex> lock_;
    QuietErrors quiet_;
};

}  // namespace krylith::io::hdf5
